// Preloaded into the reference server, which would otherwise listen on every
// interface and has no way to report a port that the system chose.
const { Server } = require("node:net");
const listen = Server.prototype.listen;
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), "127.0.0.1", () => console.log(`port ${this.address().port}`));
};
