// npm's oidc-provider with one client, and a login page that asks only for a name. dev/oidc.py starts it.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";

const settings = () => JSON.parse(readFileSync(process.argv[2], "utf8"));
const { library, host, listen, pem, client } = settings();
const { default: Provider } = await import(library);

const server = createServer({ key: pem, cert: pem });
await new Promise((listening) => server.listen(0, listen, listening));
const issuer = `https://${host}:${server.address().port}`;
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

const provider = new Provider(issuer, {
  clients: [{ ...client, grant_types: ["authorization_code", "refresh_token"] }],
  jwks: { keys: [key] },
  cookies: { keys: [randomUUID()] },
  claims: { email: ["email", "email_verified"], groups: ["groups"], profile: ["name"] },
  conformIdTokenClaims: false,
  pkce: { required: () => true },
  issueRefreshToken: () => true,
  rotateRefreshToken: true,
  ttl: { IdToken: () => settings().seconds, AccessToken: 3600, RefreshToken: 3600, Grant: 3600, Session: 3600, Interaction: 600 },
  // Its own pages load a font from the internet.
  features: { devInteractions: { enabled: false } },
  renderError: (context, said) => (context.body = said),
  findAccount(context, name) {
    const claims = settings().people[name];
    return claims && { accountId: name, claims: () => ({ sub: name, ...claims }) };
  },
});

async function logIn(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const accountId = new URL(request.url, issuer).searchParams.get("login");
  if (!accountId) {
    response.setHeader("Content-Type", "text/html");
    return response.end('<!doctype html><form><label>Login <input name="login"></label><button>Go on</button></form>');
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const serve = provider.callback();
server.on("request", (request, response) => {
  if (!request.url.startsWith("/interaction/")) return serve(request, response);
  logIn(request, response).catch((error) => response.writeHead(400).end(String(error)));
});
console.log(issuer);
