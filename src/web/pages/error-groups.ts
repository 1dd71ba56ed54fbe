import { html } from 'hono/html';
import type { Records } from '../../store/inspection.ts';
import { count } from '../../support/describe.ts';
import { link } from '../links.ts';
import { panel, table } from '../parts/blocks.ts';
import { actionButton } from '../parts/controls.ts';
import { clipped, figure } from '../parts/text.ts';
import { type ErrorGroup, type Filter, groupByError, messageDigest } from '../reading/set-aside.ts';
import type { Content, View } from '../view.ts';

interface Row {
  readonly filter: Filter;
  readonly label: Content;
  readonly jobs: number;
}

const MOST_ERRORS = 10;
const MOST_MESSAGES = 3;

/** A row for the error, and where its messages differ, one for each of the commonest. */
function rowsOf({ error, jobs, messages }: ErrorGroup, filter: Filter): Row[] {
  const row = (within: Filter, text: Content, amount: number): Row => ({
    filter: within,
    label: html`<a href="${link({ page: 'dead', ...within })}">${text}</a>`,
    jobs: amount,
  });
  const withMessage = (text: string): Filter => ({ ...filter, error, message: messageDigest(text) });
  const name = html`<strong>${clipped(error)}</strong>`;
  const { text: commonest = '' } = messages[0] ?? {};
  if (messages.length === 1)
    return [row(withMessage(commonest), [name, ` ${clipped(commonest, 200)}`], jobs)];
  const variety = html` <span class="faint">${count(messages.length, 'message')}, such as:</span> ${clipped(commonest, 200)}`;
  const repeated = messages.slice(0, MOST_MESSAGES).filter((message) => message.jobs > 1);
  return [
    row(
      { ...filter, error },
      [
        name,
        repeated.length > 0
          ? html` <span class="faint">${count(messages.length, 'message')}</span>`
          : variety,
      ],
      jobs,
    ),
    ...repeated.map(({ text, jobs: amount }) =>
      row(withMessage(text), html`<span class="within">${clipped(text, 200)}</span>`, amount),
    ),
  ];
}

export async function errorGroups(view: View, records: Records, filter: Filter): Promise<Content> {
  const { groups, examined, next } = await groupByError(records, filter);
  if (groups.length === 0) return undefined;
  const rows = groups.slice(0, MOST_ERRORS).flatMap((group) => rowsOf(group, filter));
  const list = table(rows, (row) => link(row.filter), [
    { title: 'Jobs', look: 'number', cell: ({ jobs }) => figure(jobs) },
    { title: 'Error', look: 'grow plain', cell: ({ label }) => label },
    !view.readOnly && {
      title: 'Actions',
      look: 'actions',
      cell: (row) => [
        actionButton(view, 'Retry', { do: 'retry-all', state: 'dead', ...row.filter }),
        actionButton(view, 'Delete', { do: 'delete-all', state: 'dead', ...row.filter }, 'danger'),
      ],
    },
  ]);
  const notes = [
    groups.length > MOST_ERRORS && `The commonest ${MOST_ERRORS} of ${figure(groups.length)}.`,
    next !== undefined && `Counted among the newest ${count(examined, 'job')}.`,
  ];
  return panel('By error', list, notes.filter(Boolean).join(' '));
}
