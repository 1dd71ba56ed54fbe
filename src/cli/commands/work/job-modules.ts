// What a module of jobs gives the worker.
import { relative } from 'node:path';
import type { Client } from '../../../client/client.ts';
import type { EnqueueMiddleware } from '../../../client/enqueue-middleware.ts';
import { type Exports, importModule, moduleFailure } from '../../../config/modules.ts';
import { isMap } from '../../../config/values.ts';
import { type RunnableJob, specOf } from '../../../job/definition.ts';
import { describe } from '../../../support/describe.ts';
import { invalidOption } from '../../../support/options.ts';
import type { RunMiddleware } from '../../../worker/options.ts';
import type { Hooks } from './hooks.ts';

export interface JobModules {
  readonly runMiddleware: readonly RunMiddleware[];
  readonly enqueueMiddleware: readonly EnqueueMiddleware[];
  jobs(client: Client, hooks: Hooks): Promise<RunnableJob[]>;
}

interface Loaded {
  readonly path: string;
  readonly exports: Exports;
}

function middlewareOf<Layer>(modules: readonly Loaded[], name: string): Layer[] {
  return modules.flatMap(({ path, exports }) => {
    const layers = [exports[name] ?? []].flat();
    if (layers.every((layer) => typeof layer === 'function')) return layers as Layer[];
    const problem = `${name} must be a function or an array of them, but got ${describe(exports[name])}.`;
    throw invalidOption(relative('.', path), problem);
  });
}

/** A job, or an array or plain object that holds some. */
function definitionsIn(value: unknown): unknown[] {
  if (specOf(value)) return [value];
  const isNamespace = Object.prototype.toString.call(value) === '[object Module]';
  const items = Array.isArray(value) || isMap(value) || isNamespace ? Object.values(value as object) : [];
  return items.filter((item) => specOf(item));
}

async function jobsOf({ path, exports }: Loaded, client: Client, hooks: Hooks): Promise<RunnableJob[]> {
  const hooksBefore = hooks.size;
  let made: unknown;
  try {
    if (typeof exports.default === 'function')
      made = await exports.default(hooks.contextFor(client, relative('.', path)));
  } catch (thrown) {
    throw moduleFailure(path, thrown);
  }
  const definitions = [...Object.values(exports), made].flatMap(definitionsIn);
  // A definition with no handler is exported to be enqueued. One that the function returns was meant to run.
  const jobs = [...definitions.filter((job) => specOf(job)?.run), ...definitionsIn(made)] as RunnableJob[];
  if (jobs.length > 0 || exports.runMiddleware || exports.enqueueMiddleware || hooks.size > hooksBefore)
    return jobs;
  const [bare] = definitions;
  const fix = bare
    ? `Give ${describe(specOf(bare)?.name)} a run function, or export what its handle(run) returns.`
    : 'Export what defineJob({ name, run }) returns, or a default function that returns such jobs.';
  throw invalidOption(relative('.', path), `it exports no job that can run. ${fix}`);
}

export async function loadJobModules(paths: readonly string[]): Promise<JobModules> {
  const modules: Loaded[] = [];
  for (const path of paths) modules.push({ path, exports: await importModule(path) });
  return {
    runMiddleware: middlewareOf(modules, 'runMiddleware'),
    enqueueMiddleware: middlewareOf(modules, 'enqueueMiddleware'),
    async jobs(client, hooks) {
      const jobs: RunnableJob[] = [];
      for (const module of modules) jobs.push(...(await jobsOf(module, client, hooks)));
      if (jobs.length === 0)
        throw invalidOption('work', 'the modules export middleware or hooks, but no job. Add one with -r.');
      return [...new Set(jobs)];
    },
  };
}
