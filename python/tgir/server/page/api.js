// Requests to the server, with the token and time-outs. Refusals are put in a reader's words.

import { queryString } from "./address.js";
import { byId, fill } from "./dom.js";
import { language, t } from "./language.js";

const TOKEN = "tgir-token", PATIENCE_SECONDS = 30, UPLOAD_SECONDS = 150;
let asking = null;

export const token = () => sessionStorage.getItem(TOKEN);

function askForToken() {
  asking ??= new Promise((resolve) => {
    const dialog = byId("unlock"), form = dialog.querySelector("form");
    form.reset();
    dialog.onclose = () => {
      if (form.token.value) sessionStorage.setItem(TOKEN, form.token.value.replace(/[^!-~]/g, "") || "?");
      fill(byId("wrong-token"));
      asking = null;
      resolve();
    };
    dialog.showModal();
    form.token.focus();
    fill(byId("wrong-token"), token() && t("That token was not accepted. Type it again."));
  });
  return asking;
}

async function once(address, sent, { file, signal }) {
  const headers = { "Accept-Language": language() };
  if (sent) headers.Authorization = `Bearer ${sent}`;
  if (file) headers["Content-Type"] = "application/octet-stream";
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), 1000 * (file ? UPLOAD_SECONDS : PATIENCE_SECONDS));
  try {
    const either = AbortSignal.any([patience.signal, signal].filter(Boolean));
    const response = await fetch(address, { method: file ? "POST" : "GET", body: file, headers, signal: either });
    return { status: response.status, headers: response.headers, blob: await response.blob() };
  } catch (error) {
    if (signal?.aborted) throw error;
    const message = patience.signal.aborted ? t("The server is taking too long to answer.") : t("The server cannot be reached.");
    throw Object.assign(new Error(message), { isUnanswered: true });
  } finally {
    clearTimeout(timer);
  }
}

async function refusal({ status, blob }) {
  const said = await blob.text().then(JSON.parse).catch(() => null);
  const isOurs = said?.error && (status < 500 || status === 503);
  // A proxy may refuse a large upload before the server sees it.
  const otherwise = status === 413 ? t("The file is too large to send. Save it as a JPEG, and try again.")
    : t("Something has gone wrong on the server.");
  return Object.assign(new Error(isOurs ? said.error : otherwise), { status });
}

// Sends a request, and returns the answer's status, headers and blob. It asks for the token if need be.
// The error that it throws has no `status` if there was no answer.
export async function request(path, values = {}, options = {}) {
  for (;;) {
    const sent = token(), answer = await once(path + queryString(values), sent, options);
    if (answer.status < 300) return answer;
    if (answer.status !== 401) throw await refusal(answer);
    if (token() === sent) await askForToken();
  }
}

export async function ask(route, values, options) {
  const text = await (await request(`api/${route}`, values, options)).blob.text();
  options?.signal?.throwIfAborted();
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(t("The server's answer cannot be read. If this site has a login, reload the page."));
  }
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
