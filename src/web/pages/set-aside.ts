// Scheduled, retrying and dead jobs.
import { html } from 'hono/html';
import type { SetAside } from '../../client/bulk.ts';
import { infoOf } from '../../client/entries.ts';
import { type JobInfo, UNREADABLE_NAME } from '../../job/info.ts';
import type { ListedEntry } from '../../store/inspection.ts';
import { need } from '../../store/store.ts';
import { count } from '../../support/describe.ts';
import { link } from '../links.ts';
import { empty, heading, panel, table } from '../parts/blocks.ts';
import { actionButton, jobLink, pager, queueLink } from '../parts/controls.ts';
import { capitalized, clipped, figure, inputText, moment, NOTHING } from '../parts/text.ts';
import { scan } from '../reading/samples.ts';
import { type Filter, filterOf, fits, MOST_SCANNED } from '../reading/set-aside.ts';
import type { Content, Html, Page, View } from '../view.ts';
import { errorGroups } from './error-groups.ts';

type Row = JobInfo & { readonly entry: ListedEntry };

const ROWS = 25;
const OVERDUE_MS = 30_000;

const WORDS = {
  scheduled: {
    verb: 'Run',
    time: 'Due',
    order: 'Soonest first.',
    whenEmpty: html`A job that is enqueued with <code>delay</code> or <code>at</code> waits here until it is due.`,
  },
  retrying: {
    verb: 'Retry',
    time: 'Next try',
    order: 'Soonest first.',
    whenEmpty: 'A job that fails waits here for its next attempt.',
  },
  dead: {
    verb: 'Retry',
    time: 'Died',
    order: 'Newest first.',
    whenEmpty: 'A job that runs out of retries is kept here, to be retried or deleted.',
  },
};

function filterForm(state: SetAside, filter: Filter, rows: readonly Row[]): Html {
  const field = (name: 'name' | 'queue', label: string): Html => {
    const seen = [...new Set(rows.map((job) => clipped(job[name], 256)))].sort();
    return html`<input name="${name}" value="${filter[name]}" list="${name}s" placeholder="${label}" aria-label="${label}" autocomplete="off">
      <datalist id="${name}s">${seen.map((value) => html`<option value="${value}"></option>`)}</datalist>`;
  };
  const kept = Object.entries({ page: state, error: filter.error, message: filter.message });
  return html`<form class="filter" data-key="filter">
    ${kept.map(([name, value]) => value && html`<input type="hidden" name="${name}" value="${value}">`)}
    ${field('name', 'Job name')}${field('queue', 'Queue')}
    <button>Filter</button>
    ${filter.error !== undefined && html`<span class="tag">${clipped(filter.error)}${filter.message && ', one message'}</span>`}
    ${Object.values(filter).some(Boolean) && html`<a href="${link({ page: state })}">Show all</a>`}
  </form>`;
}

function jobTable(view: View, state: SetAside, rows: readonly Row[]): Html {
  const { verb, time } = WORDS[state];
  const placeOf = ({ entry }: Row): { state: SetAside; cursor: string } => ({ state, cursor: entry.cursor });
  const buttons = (job: Row): Content => [
    job.name !== UNREADABLE_NAME && actionButton(view, `${verb} now`, { do: 'retry', job: job.id }),
    state === 'dead'
      ? actionButton(view, 'Delete', { do: 'delete', job: job.id, ...placeOf(job) }, 'danger')
      : actionButton(view, 'Cancel', { do: 'cancel', job: job.id }, 'danger'),
  ];
  const failure = ({ error }: Row): Content =>
    error && html`<div class="second">${clipped(error.name)}: ${clipped(error.message, 200)}</div>`;
  return table(rows, ({ id }) => id, [
    {
      title: 'Job',
      look: 'grow',
      cell: (job) =>
        html`${jobLink(job, placeOf(job))} <code class="faint">${clipped(inputText(job, job.entry))}</code>${failure(job)}`,
    },
    { title: 'Queue', look: 'name wide', cell: ({ queue }) => queueLink(queue) ?? NOTHING },
    {
      title: 'Tenant',
      look: 'name wide',
      cell: ({ tenant }) => (tenant === undefined ? NOTHING : clipped(tenant)),
    },
    state === 'scheduled'
      ? { title: 'Priority', look: 'number wide', cell: ({ priority }) => String(priority) }
      : { title: 'Attempts', look: 'number wide', cell: ({ attempt }) => figure(attempt) },
    { title: time, look: 'number', cell: (job) => moment(job.dueAt ?? job.diedAt, view.nowMs) },
    !view.readOnly && { title: 'Actions', look: 'actions wide', cell: buttons },
  ]);
}

export async function setAsidePage(view: View, state: SetAside): Promise<Page> {
  const records = need(view.store, 'records', `listing ${state} jobs`);
  const { cursor } = view.query;
  const { verb, order, whenEmpty } = WORDS[state];
  const filter = filterOf(view.query);
  const title = capitalized(state);
  const page = { title, section: state, live: true };
  const total = (await records.totals())[state];
  if (total === 0)
    return { ...page, body: [heading(title, ''), panel('Jobs', empty(`No ${state} jobs`, whenEmpty))] };

  const rows: Row[] = [];
  const { examined, next } = await scan(records, { state, cursor, most: MOST_SCANNED }, (entry) => {
    const job = infoOf(entry);
    if (fits(job, filter)) rows.push({ ...job, entry });
    return rows.length === ROWS;
  });
  const scope = Object.values(filter).some(Boolean) ? 'matching' : 'all';
  const gaveUp = next !== undefined && rows.length < ROWS;
  const list =
    rows.length > 0
      ? jobTable(view, state, rows)
      : empty(
          'No match',
          gaveUp ? 'There may be some on the next page.' : 'A name or a queue must match exactly.',
        );
  const isOverdue = Number(rows[0]?.dueAt) < view.nowMs - OVERDUE_MS;
  const here = { page: state, ...filter };
  const body = [
    heading(title, count(total, 'job'), [
      actionButton(view, `${verb} ${scope}`, { do: 'retry-all', state, ...filter }),
      actionButton(view, `Delete ${scope}`, { do: 'delete-all', state, ...filter }, 'danger'),
    ]),
    isOverdue &&
      html`<p class="alert explanation warn">Some jobs are overdue. They join their queues only while a worker is running.</p>`,
    filterForm(state, filter, rows),
    state === 'dead' && cursor === undefined && (await errorGroups(view, records, filter)),
    panel('Jobs', list, gaveUp ? `${order} This page looked through ${count(examined, 'job')}.` : order),
    pager({
      'First page': cursor !== undefined && here,
      'Next page': next !== undefined && { ...here, cursor: next },
    }),
  ];
  return { ...page, body };
}
