import { html } from 'hono/html';
import { type ActionName, asksFirst } from '../actions/perform.ts';
import { type Fields, link } from '../links.ts';
import type { Html, View } from '../view.ts';
import { clipped } from './text.ts';

/** A button that makes a change, or a link to the question that comes first. Nothing on a read-only dashboard. */
export function actionButton(
  { readOnly }: View,
  label: string,
  fields: Fields & { do: ActionName },
  look: '' | 'primary' | 'danger' = '',
): Html | undefined {
  if (readOnly) return undefined;
  return asksFirst(fields.do)
    ? html`<a class="button ${look}" href="${link(fields)}" data-ask aria-haspopup="dialog">${label}</a>`
    : html`<form method="post" action="${link(fields)}"><button class="${look}">${label}</button></form>`;
}

export function queueLink(queue: string): Html | undefined {
  return queue === '' ? undefined : html`<a href="${link({ page: 'queue', queue })}">${clipped(queue)}</a>`;
}

/** `place` says where the job was listed, which spares its page a scan. */
export function jobLink({ id, name }: { id: string; name: string }, place: Fields = {}): Html {
  return html`<a href="${link({ page: 'job', job: id, ...place })}">${clipped(name || id)}</a>`;
}

/** Links to other pages of a list, by label. One with no fields is left out. */
export function pager(links: Readonly<Record<string, Fields | false>>): Html | false {
  const shown = Object.entries(links).flatMap(([label, fields]) =>
    fields ? [html`<a class="button" href="${link(fields)}">${label}</a>`] : [],
  );
  return shown.length > 0 && html`<nav class="controls pager" aria-label="Pages">${shown}</nav>`;
}
