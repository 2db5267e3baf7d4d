// Enter, attachments, and taking a queued message back. Sending and the draft are any form's.

import { edited } from "./actions.js";
import { kept } from "./kept.js";
import { composing } from "./keys.js";
import { newKey, post, sentences } from "./posting.js";
import { complain } from "./toasts.js";

const MOST_BYTES = 5 << 20;
const touch = matchMedia("(pointer: coarse)");

export default function (composer, signal) {
  const form = composer.querySelector("form");
  const words = form.querySelector("textarea");
  const picker = form.querySelector("[type=file]");
  const name = `files:${form.id}`;
  const paths = () => kept.get(name) ?? [];
  let uploads = 0;

  function chip(path) {
    const one = form.querySelector("template").content.cloneNode(true);
    const [button, field] = one.children;
    field.value = path;
    button.textContent = path.split("/").at(-1);
    button.ariaLabel = `Detach ${button.textContent}`;
    button.onclick = () => release([path]);
    return one;
  }

  const shelve = () => form.querySelector(".attachments").replaceChildren(...paths().map(chip));
  const release = (some) => hold(paths().filter((path) => !some.includes(path)));

  function hold(all) {
    if (all.length) kept.set(name, [...new Set(all)]);
    else kept.delete(name);
    shelve();
    edited(words);
  }

  async function upload(file) {
    if (file.size > MOST_BYTES) return complain(`${file.name} is over the limit of 5 MiB`);
    words.setCustomValidity(`Wait for ${++uploads > 1 ? "the files" : file.name} to be uploaded.`);
    const { data, error } = await post(`/api/uploads?name=${encodeURIComponent(file.name)}`, file);
    if (error) complain(sentences(error));
    else hold([...paths(), data.path]);
    if (!--uploads) words.setCustomValidity("");
  }

  function take(event, files) {
    if (!files.length) return;
    event.preventDefault();
    for (const file of files) upload(file);
  }

  async function withdraw(button) {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    const fields = JSON.parse(button.dataset.withdraw);
    const key = { "idempotency-key": newKey() };
    const { data, error } = await post("/api/session.withdraw", fields, key);
    button.ariaBusy = null;
    if (error) return complain(sentences(error));
    if (!button.hasAttribute("data-own")) return;
    words.value = [words.value, data.text].filter(Boolean).join("\n\n");
    hold([...paths(), ...data.files]);
    words.focus();
  }

  function typed(event) {
    const command = event.ctrlKey || event.metaKey;
    const sends = command || !(event.shiftKey || event.altKey || touch.matches);
    const steers = command && event.key === "s";
    if (composing(event) || !(steers || (event.key === "Enter" && sends))) return;
    event.preventDefault();
    if (words.value.trim()) form.querySelector(steers ? "#steer" : "#send")?.click();
  }

  words.addEventListener("keydown", typed);
  // A spreadsheet's cells come as text and as a picture, and the text is meant.
  words.addEventListener("paste", (event) => {
    const { files, types } = event.clipboardData;
    if (!types.includes("text/html") || !types.includes("text/plain")) take(event, files);
  });
  picker.addEventListener("change", (event) => {
    take(event, picker.files);
    picker.value = "";
  });
  composer.addEventListener("click", ({ target }) => {
    if (target.matches("[data-attach]")) picker.click();
    if (target.matches("[data-withdraw]")) withdraw(target);
  });
  form.addEventListener("done", ({ detail: sent }) => {
    release(sent.files ?? []);
    if (form.isConnected) document.getElementById("latest").click();
  });
  const over = (event) => event.dataTransfer.types.includes("Files") && event.preventDefault();
  document.addEventListener("dragover", over, { signal });
  document.addEventListener("drop", (event) => take(event, event.dataTransfer.files), { signal });
  shelve();
}
