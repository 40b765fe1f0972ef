// What the dialogs for Details and Compare share.

import { closeOverlay } from "./address.js";
import { byId } from "./dom.js";
import { refill } from "./pictures.js";

export function overlay(id) {
  const dialog = byId(id), body = dialog.querySelector(".body"), close = dialog.querySelector(".close");
  let isWanted = false;
  close.onclick = closeOverlay;
  dialog.onclose = () => isWanted && !dialog.open && closeOverlay(); // by Escape
  return {
    dialog,
    show(...content) {
      refill(body, ...content);
      isWanted = true;
      if (!dialog.open) dialog.showModal();
      else if (!dialog.contains(document.activeElement)) close.focus();
      body.scrollTo(0, 0);
    },
    hide() {
      isWanted = false;
      refill(body);
      dialog.close();
    },
  };
}
