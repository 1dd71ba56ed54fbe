export { createDashboard, type DashboardHandler, type DashboardOptions } from './dashboard.ts';
export { type DashboardServer, type ServeOptions, serveDashboard, toNodeHandler } from './node.ts';
