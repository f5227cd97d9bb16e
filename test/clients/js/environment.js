// The SDKs take keys and tracing settings from these variables.
for (const name of Object.keys(process.env)) {
  if (/^LANG(CHAIN|GRAPH|SMITH)_/.test(name)) delete process.env[name];
}
