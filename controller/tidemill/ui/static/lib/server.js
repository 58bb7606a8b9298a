// The server's live views and its actions. A view stays open for as long as the page asks for it in each draw.

import { redraw } from "./redraw.js";
import { query, queryOf, refine } from "./router.js";

const RETRY_MS = 1500;
// The server sends a sign of life every 3 s. A browser takes minutes to notice that a connection hangs.
const SILENCE_MS = 8000;
const feeds = new Map();

// Other tabs of this origin can read the storage, and unlike a cookie it never reaches another port.
if (query().token) {
  localStorage.setItem("token", query().token);
  refine({ token: null });
}

/** An address of the server, with the token that it asks for, and the `uid` that a stored run's page may have. */
export const signed = (path, values) => path + queryOf({ uid: query().uid, ...values, token: localStorage.getItem("token") });

/** The subject of a view that a workflow has too. */
export const ofRun = ({ namespace, name }) => ({ of: "run", namespace, name });

/**
 * The view's latest `{data}` or `{error}`, or `{}` before the first. When only `options` change, the old data stays
 * until the new has come, marked as `outdated`. `fold(old, data)` gathers a view that arrives in parts.
 */
export function live(view, subject = {}, options = {}, fold = null) {
  const key = view + queryOf(subject);
  const url = signed(`${location.origin.replace("http", "ws")}/live/${view}`, { ...subject, ...options });
  const feed = feeds.get(key) ?? { state: {} };
  feeds.set(key, Object.assign(feed, { used: true, fold }));
  if (feed.url !== url) open(Object.assign(feed, { url, state: { ...feed.state, outdated: true } }));
  return feed.state;
}

function open(feed) {
  close(feed);
  let gathered;
  function lose() {
    close(feed);
    feed.lost = true;
    leaveIfSignedOut();
    feed.timer = setTimeout(() => open(feed), RETRY_MS);
    redraw();
  }
  feed.socket = new WebSocket(feed.url);
  feed.socket.onclose = lose;
  feed.timer = setTimeout(lose, SILENCE_MS);
  feed.socket.onmessage = (event) => {
    clearTimeout(feed.timer);
    feed.timer = setTimeout(lose, SILENCE_MS);
    if (!event.data) return;
    feed.state = JSON.parse(event.data);
    if (feed.fold && feed.state.data) feed.state.data = gathered = feed.fold(gathered, feed.state.data);
    feed.lost = false;
    redraw();
  };
}

/** A socket does not say why it was refused. Only the shared UI's refusal names a page to go to. */
async function leaveIfSignedOut() {
  const response = await fetch("/static/icon.svg", { method: "HEAD" }).catch(() => null);
  const page = response?.status === 401 && response.headers.get("Location");
  if (page) location.replace(page + queryOf({ next: location.pathname + location.search }));
}

/** Gives what went wrong, if anything. */
export async function signOut() {
  const response = await fetch("/auth/sign-out", { method: "POST" }).catch(() => null);
  if (!response?.ok) return "You are still signed in, since the UI does not answer. Try again.";
  await leaveIfSignedOut();
}

function close(feed) {
  clearTimeout(feed.timer);
  if (feed.socket) Object.assign(feed.socket, { onmessage: null, onclose: null }).close();
}

export function closeUnused() {
  for (const [key, feed] of feeds) {
    if (!feed.used) {
      close(feed);
      feeds.delete(key);
    }
    feed.used = false;
  }
}

export const isLost = () => [...feeds.values()].some((feed) => feed.lost);

/** Gives the answer, which has `error` if it failed. */
export async function act(action, { namespace, name }, body = {}) {
  try {
    const url = signed(`/do/${action}`, { namespace, name });
    const response = await fetch(url, { method: "POST", body: JSON.stringify(body) });
    const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
    return isJson ? await response.json() : { error: await response.text() };
  } catch {
    return { error: "The UI's server does not answer. Is it still running?" };
  }
}
