import { queryString } from "./address.js";
import { byId } from "./dom.js";

const TOKEN = "tgir-token";
let asking = null;

function askForToken() {
  asking ??= new Promise((resolve) => {
    const dialog = byId("unlock");
    byId("wrong-token").hidden = !sessionStorage.getItem(TOKEN);
    dialog.onclose = () => {
      const typed = dialog.querySelector("form").token.value;
      sessionStorage.setItem(TOKEN, typed.replace(/[^!-~]/g, ""));
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

export async function request(route, values = {}, { file, signal } = {}) {
  for (;;) {
    const token = sessionStorage.getItem(TOKEN);
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    if (file) headers["Content-Type"] = "application/octet-stream";
    const options = { method: file ? "POST" : "GET", body: file, headers, signal };
    const response = await fetch(`api/${route}${queryString(values)}`, options).catch((error) => {
      throw signal?.aborted ? error : new Error("The server cannot be reached.");
    });
    if (response.ok) return response;
    if (response.status === 401) {
      await askForToken();
      continue;
    }
    const { error } = await response.json().catch(() => ({}));
    const message = error ?? `The server answered ${response.status}.`;
    throw Object.assign(new Error(message), { status: response.status });
  }
}

export const ask = async (...query) => (await request(...query)).json();

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
