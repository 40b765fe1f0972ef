// Starts a search by a picture that the reader chooses, drops or pastes.

import { current, go, narrowedLike } from "./address.js";
import { byId } from "./dom.js";
import { shrunk } from "./shrinking.js";

async function searchBy(file) {
  if (!file) return;
  byId("main").classList.add("opening");
  const small = await shrunk(file).catch(() => file);
  byId("main").classList.remove("opening");
  go(narrowedLike(current(), { upload: Date.now().toString(36) }), small);
}

const showTarget = (isShown) => document.body.classList.toggle("dropping", isShown);

export const choosePicture = () => byId("file").click();

byId("choose").onclick = choosePicture;
byId("file").onchange = ({ target }) => {
  searchBy(target.files[0]);
  target.value = "";
};
addEventListener("paste", ({ clipboardData, target }) => {
  // Copied spreadsheet cells come with a picture of themselves.
  const isTyping = target instanceof HTMLInputElement && clipboardData.types.includes("text/plain");
  if (!isTyping) searchBy(clipboardData.files[0]);
});
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  showTarget(true);
});
addEventListener("dragleave", (event) => event.relatedTarget || showTarget(false));
addEventListener("drop", (event) => {
  showTarget(false);
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  searchBy(event.dataTransfer.files[0]);
});
