// The pages work without this script. It keeps them up to date, puts questions in a dialog, and makes changes
// without leaving the page.
const REST_MS = 2000;
const LONGEST_REST_MS = 30_000;
/** A page that is slow to make is fetched less often, so that watching it costs the store little. */
const REST_PER_WORK = 25;
const AIMING_MS = 3000;

const main = document.querySelector('main');
const toggle = document.querySelector('#live');
const toast = document.querySelector('#toast');
const dialog = document.querySelector('dialog');

let isPaused = false;
let isOffline = false;
let pointerMovedAt = -Infinity;
let latestRefresh = 0;
let workMs = 0;
let toastTimer;

async function load(query, options) {
  // Built without the user name and password that the page's own URL may have, which fetch refuses.
  const response = await fetch(location.origin + location.pathname + query, options);
  const page = new DOMParser().parseFromString(await response.text(), 'text/html');
  return { response, page };
}

function keyOf(node) {
  return `${node.nodeName} ${node.getAttribute?.('data-key') ?? node.getAttribute?.('name')}`;
}

function copyAttributes(from, to) {
  for (const name of to.getAttributeNames()) if (!from.hasAttribute(name)) to.removeAttribute(name);
  for (const { name, value } of from.attributes)
    if (to.getAttribute(name) !== value) to.setAttribute(name, value);
}

/** Makes `node` like `fresh`, in place. Whatever holds `kept` is neither removed nor moved, which would blur it. */
function morph(node, fresh, kept) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  copyAttributes(fresh, node);
  const unused = Array.from(node.childNodes);
  const children = Array.from(fresh.childNodes, (wanted) => {
    const index = unused.findIndex((child) => keyOf(child) === keyOf(wanted));
    if (index < 0) return wanted;
    const [child] = unused.splice(index, 1);
    morph(child, wanted, kept);
    return child;
  });
  for (const child of unused) {
    if (child.contains(kept)) child.classList.add('gone');
    else child.remove();
  }
  let next = node.firstChild;
  for (const child of children) {
    if (unused.includes(next)) next = next.nextSibling;
    if (child === next || child.contains(document.activeElement)) next = child.nextSibling;
    else node.insertBefore(child, next);
  }
}

/** Someone is selecting text, answering a question, or about to click on a row that an update would move. */
function isInUse() {
  const isAiming =
    performance.now() - pointerMovedAt < AIMING_MS && main.querySelector(':is(td, li) :is(a, button):hover');
  const selection = getSelection();
  return dialog.open || isAiming || (!selection.isCollapsed && selection.containsNode(main, true));
}

function showLiveness() {
  // A live page shows a lone sentence only while its store is down.
  const isFailing = isOffline || main.querySelector('#sentence');
  const state = isPaused ? 'Updates off' : isFailing ? 'Not updating' : isInUse() ? 'Held' : 'Live';
  toggle.hidden = main.dataset.live !== 'true';
  toggle.textContent = state;
  toggle.className = { Live: 'good', 'Not updating': 'bad' }[state] ?? 'idle';
}

async function refresh({ afterChange = false } = {}) {
  const ticket = ++latestRefresh;
  const signal = AbortSignal.timeout(LONGEST_REST_MS);
  const { response, page } = await load(location.search, { signal }).catch(() => ({}));
  if (ticket !== latestRefresh) return;
  workMs = response?.ok ? Number(/page;dur=(\d+)/.exec(response.headers.get('server-timing'))?.[1] ?? 0) : 0;
  // Anything without our navigation is a proxy's error or a sign-in page.
  const sections = page?.querySelector('#sections');
  isOffline = !sections;
  if (sections && (afterChange || !(isPaused || isInUse()))) {
    const focused = main.querySelector(':focus');
    document.title = page.title;
    morph(document.querySelector('#sections'), sections, null);
    morph(
      main,
      page.querySelector('main'),
      afterChange || !focused?.matches(':focus-visible') ? null : focused,
    );
    if (focused && !focused.isConnected) main.focus({ preventScroll: true });
  }
  showLiveness();
}

function say(sentence, tone) {
  clearTimeout(toastTimer);
  toast.textContent = sentence;
  toast.className = tone;
  if (tone === 'good') toastTimer = setTimeout(() => toast.replaceChildren(), 6000);
}

function report({ response, page }) {
  const sentence = page.querySelector('#sentence')?.textContent;
  const unexpected = `The server answered with status ${response.status}. Reload the page, and sign in if it asks.`;
  say(sentence ?? unexpected, response.ok && sentence ? 'good' : 'bad');
}

function reportSilence() {
  say('The server did not answer. Reload the page to see how things stand.', 'bad');
}

async function ask(query) {
  const answer = await load(query);
  const question = answer.page.querySelector('#question');
  if (!question) return report(answer);
  dialog.replaceChildren(question);
  dialog.showModal();
}

async function change(form, query) {
  dialog.close();
  say('Working…', 'idle');
  const answer = await load(query, { method: 'POST' });
  report(answer);
  if (answer.response.ok) form.reset();
  await refresh({ afterChange: true });
}

document.addEventListener('click', (event) => {
  const link = event.target.closest('a[data-ask], dialog a[data-dismiss]');
  if (!link) return;
  event.preventDefault();
  if (dialog.open) dialog.close();
  else ask(link.getAttribute('href')).catch(reportSilence);
});

document.addEventListener('submit', (event) => {
  const form = event.target;
  if (!form.matches('[method=post], [data-post]') || form.matches('main > #question')) return;
  event.preventDefault();
  const query = form.getAttribute('action') ?? `?${new URLSearchParams(new FormData(form)).toString()}`;
  change(form, query).catch(reportSilence);
});

document.addEventListener('pointermove', (event) => {
  if (event.pointerType === 'mouse') pointerMovedAt = performance.now();
});

toast.addEventListener('click', () => toast.replaceChildren());

document.addEventListener('keydown', (event) => {
  if (event.key === 'Escape') toast.replaceChildren();
});

async function refreshIfWanted() {
  if (main.dataset.live === 'true' && !isPaused && !document.hidden && !isInUse()) await refresh();
  showLiveness();
}

async function keepUp() {
  await refreshIfWanted();
  setTimeout(keepUp, Math.min(LONGEST_REST_MS, Math.max(REST_MS, workMs * REST_PER_WORK)));
}

toggle.addEventListener('click', () => {
  isPaused = !isPaused;
  void refreshIfWanted();
});

document.addEventListener('visibilitychange', refreshIfWanted);

showLiveness();
setTimeout(keepUp, REST_MS);
