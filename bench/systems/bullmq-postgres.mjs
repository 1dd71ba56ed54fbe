import { createPostgresBackend, setDefaultBackendFactory } from 'bullmq';
import { openOn } from './bullmq.mjs';

setDefaultBackendFactory(createPostgresBackend);

export const open = ({ url }) => openOn({ connectionString: url, migrate: true });
