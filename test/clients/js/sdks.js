import { describe } from "node:test";
import * as oldest from "sdk-1.0";
import * as newest from "sdk-1.17";
import { SUITE } from "./desk.js";
import { serve } from "./server.js";

/**
 * @typedef {object} Setting
 * @property {string} version
 * @property {import("./server.js").Server} server
 * @property {(apiKey?: string) => import("sdk-1.17").Client} connect
 */

/**
 * Declares a suite for each version of the SDK, with a server of its own.
 * @param {(setting: Setting) => void} suite
 * @param {Parameters<typeof serve>} serverArgs
 * @returns {void}
 */
export function withEachSDK(suite, ...serverArgs) {
  for (const [version, { Client }] of Object.entries({ "1.0.3": oldest, 1.17: newest })) {
    describe(`SDK ${version}`, SUITE, () => {
      const server = serve(...serverArgs);
      // A retry would hide a 5xx.
      const connect = (apiKey) => new Client({ apiUrl: server.url, apiKey, callerOptions: { maxRetries: 0 } });
      suite({ version, server, connect });
    });
  }
}
