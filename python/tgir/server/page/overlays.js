// The opening and closing that the Details and Compare dialogs share.

import { closeOverlay } from "./address.js";
import { byId } from "./dom.js";
import { refill } from "./pictures.js";

export function overlay(id) {
  const dialog = byId(id), body = dialog.querySelector(".body"), close = dialog.querySelector(".close");
  close.onclick = closeOverlay;
  // Escape sends "cancel" at once. "close" comes later, when the reader may be somewhere else.
  dialog.oncancel = closeOverlay;
  return {
    dialog,
    show(...content) {
      refill(body, ...content);
      if (!dialog.open) dialog.showModal();
      else if (!dialog.contains(document.activeElement)) close.focus();
      body.scrollTo(0, 0);
    },
    hide() {
      refill(body);
      dialog.close();
    },
  };
}
