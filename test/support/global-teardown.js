export default () => globalThis.tearDownSharedServers();
