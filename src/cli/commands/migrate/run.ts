import { FORMAT, isPostgresUrl, migrationOf, schemaOf } from '../../../store/postgres/schema.ts';
import { invalidOption } from '../../../support/options.ts';
import type { StoreFlags } from '../../flags.ts';
import { print, safe } from '../../output.ts';
import { withClient } from '../../with-client.ts';

export interface MigrateFlags extends StoreFlags {
  print?: boolean;
}

export async function migrate({
  url = process.env.FAIRTURN_URL ?? '',
  print: prints,
}: MigrateFlags): Promise<void> {
  if (prints && (url === '' || isPostgresUrl(url))) return print(await migrationOf(schemaOf(url, undefined)));
  if (!isPostgresUrl(url))
    throw invalidOption(
      'migrate',
      'only Postgres has a schema to make. Pass a postgres:// URL as --url, or in FAIRTURN_URL.',
    );
  await withClient(
    { url },
    async (client) => {
      // Each new connection sees to the schema.
      await (await client.core.ready()).clock?.set();
      print(`${safe(client.url)} is ready, in storage format ${FORMAT}.`);
    },
    { timeout: '20s' },
  );
}
