import { spawn } from "node:child_process";
import { generateKeyPairSync, randomBytes, sign } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, request, type RequestListener, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { expect } from "./harness";

export const audience = "paddock";

export async function listen(serve: RequestListener): Promise<{ url: string; server: Server }> {
  const server = createServer(serve).listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, server };
}

/** Starts an OpenID Connect issuer that signs in one user without asking, and returns its URL. */
export async function startIssuer(user: object): Promise<string> {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const encode = (part: object): string => Buffer.from(JSON.stringify(part)).toString("base64url");
  function token(): string {
    const claims = { iss: url, aud: audience, exp: Math.floor(Date.now() / 1000) + 3600, ...user };
    const text = `${encode({ alg: "RS256", kid: "1" })}.${encode(claims)}`;
    return `${text}.${sign("sha256", Buffer.from(text), privateKey).toString("base64url")}`;
  }
  const { url }: { url: string } = await listen((req, res) => {
    const { pathname, searchParams } = new URL(req.url ?? "", url);
    const json = (body: object) => res.setHeader("Content-Type", "application/json").end(JSON.stringify(body));
    if (pathname === "/authorize") {
      const reply = new URLSearchParams({ code: "code", state: searchParams.get("state") ?? "" });
      res.writeHead(302, { Location: `${searchParams.get("redirect_uri") ?? ""}?${reply.toString()}` }).end();
    } else if (pathname === "/token") {
      json({ access_token: "unused", token_type: "Bearer", expires_in: 3600, id_token: token() });
    } else if (pathname === "/keys") {
      json({ keys: [{ ...publicKey.export({ format: "jwk" }), kid: "1", alg: "RS256", use: "sig" }] });
    } else {
      json({
        issuer: url,
        authorization_endpoint: `${url}/authorize`,
        token_endpoint: `${url}/token`,
        jwks_uri: `${url}/keys`,
        id_token_signing_alg_values_supported: ["RS256"],
      });
    }
  });
  return url;
}

/** Forwards a free port to a Unix socket, so that the public URL is known before the proxy starts. */
export async function forwardTo(socketPath: string): Promise<string> {
  const { url } = await listen((req, res) => {
    const onward = request({ socketPath, method: req.method, path: req.url, headers: req.headers }, (reply) => {
      res.writeHead(reply.statusCode ?? 502, reply.headers);
      reply.pipe(res);
    });
    onward.on("error", () => res.destroy());
    res.on("close", () => onward.destroy());
    req.pipe(onward);
  });
  return url;
}

/** Starts oauth2-proxy with the settings of docs/guides/sign-in.md, and returns a function that stops it. */
export async function startProxy(at: { socket: string; url: string; issuer: string; upstream: string }) {
  const proxy = spawn("oauth2-proxy", [
    "--provider=oidc",
    `--oidc-issuer-url=${at.issuer}`,
    `--client-id=${audience}`,
    `--redirect-url=${at.url}/oauth2/callback`,
    `--upstream=${at.upstream}`,
    "--email-domain=*",
    "--pass-authorization-header",
    "--skip-provider-button",
    "--cookie-refresh=4m",
    "--client-secret=unused",
    `--cookie-secret=${randomBytes(16).toString("hex")}`,
    "--cookie-secure=false",
    `--http-address=unix://${at.socket}`,
  ]);
  let output = "";
  for (const stream of [proxy.stdout, proxy.stderr]) stream.on("data", (data) => (output += String(data)));
  const exited = once(proxy, "exit");
  await expect.poll(() => existsSync(at.socket) || output).toBe(true);
  return async () => {
    proxy.kill("SIGKILL");
    await exited;
  };
}
