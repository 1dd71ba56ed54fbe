import { html } from 'hono/html';
import type { Page } from '../view.ts';

/** A page with one thing to say. After an action, the script shows the sentence alone. */
export function messagePage(title: string, sentence: string, status?: Page['status']): Page {
  const body = html`<div class="message" data-key="message">
    <h1>${title}</h1>
    <p id="sentence">${sentence}</p>
    <div class="controls"><a class="button" href="?">Go to the overview</a></div>
  </div>`;
  return { title, body, status, live: false };
}
