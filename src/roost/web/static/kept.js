// What this browser remembers. What does not fit in its storage lasts as long as the tab.

import { complain } from "./toasts.js";

const FULL =
  "This browser’s storage is full, so drafts last only until you close or reload the tab.";
const unsaved = new Map();

export const kept = {
  get: (name) => unsaved.get(name) ?? JSON.parse(localStorage.getItem(name)),

  set(name, value) {
    try {
      localStorage.setItem(name, JSON.stringify(value));
      unsaved.delete(name);
    } catch {
      if (!unsaved.size) complain(FULL);
      unsaved.set(name, value);
    }
  },

  delete(name) {
    localStorage.removeItem(name);
    unsaved.delete(name);
  },
};
