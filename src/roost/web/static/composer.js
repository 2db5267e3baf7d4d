// Enter, attachments, and taking a queued message back. Sending and the draft are any form's.

import { kept } from "./drafts.js";
import { composing } from "./keys.js";
import { toast } from "./toasts.js";

const MOST_BYTES = 5 << 20;
const touch = matchMedia("(pointer: coarse)");

async function post(url, body, headers) {
  const answer = await (await fetch(url, { method: "POST", body, headers })).json();
  if (!answer.ok) throw new Error(answer.error.message);
  return answer.data;
}

export default function (composer, signal) {
  const form = composer.querySelector("form");
  const [words, shelf, picker] = ["textarea", ".attachments", "[type=file]"].map((one) =>
    form.querySelector(one),
  );
  const name = `files:${form.getAttribute("id")}`;
  const paths = () => kept.get(name) ?? [];
  let uploads = 0;
  let sent = [];

  function chip(path) {
    const one = Object.assign(document.createElement("button"), {
      type: "button",
      className: "attached",
    });
    const field = Object.assign(document.createElement("input"), {
      type: "hidden",
      name: "files",
      value: path,
    });
    field.dataset.list = "";
    one.textContent = path.split("/").at(-1);
    one.ariaLabel = `Detach ${one.textContent}`;
    one.onclick = () => (hold(paths().filter((other) => other !== path)), changed());
    return [one, field];
  }

  function hold(all) {
    kept.set(name, all.length && [...new Set(all)]);
    shelf.replaceChildren(...paths().flatMap(chip));
  }

  const changed = () => words.dispatchEvent(new Event("input", { bubbles: true }));
  const complain = (error) => toast(error.message, { failed: true });

  async function upload(file) {
    words.setCustomValidity(`Wait for ${++uploads > 1 ? "the files" : file.name} to be uploaded.`);
    try {
      if (file.size > MOST_BYTES) throw new Error(`${file.name} is over the limit of 5 MiB`);
      const { path } = await post(`/api/uploads?name=${encodeURIComponent(file.name)}`, file);
      hold([...paths(), path]);
      changed();
    } catch (error) {
      complain(error);
    }
    if (!--uploads) words.setCustomValidity("");
  }

  function take(event, files) {
    if (!files.length) return;
    event.preventDefault();
    for (const file of files) upload(file);
  }

  async function withdraw(button) {
    button.disabled = true;
    const headers = { "content-type": "application/json" };
    const taken = await post("/api/session.withdraw", button.dataset.withdraw, headers).catch(
      complain,
    );
    button.disabled = false;
    if (!taken || !button.hasAttribute("data-own")) return;
    words.value = [words.value, taken.text].filter(Boolean).join("\n\n");
    hold([...paths(), ...taken.files]);
    changed();
    words.focus();
  }

  words.addEventListener("keydown", (event) => {
    const steer = event.ctrlKey && event.key === "s" && form.querySelector("#steer");
    if (steer) {
      event.preventDefault();
      steer.click();
    }
    if (event.key !== "Enter" || event.shiftKey || composing(event)) return;
    if (touch.matches && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    if (words.value.trim()) form.requestSubmit();
  });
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
  form.addEventListener("submit", () => form.ariaBusy || (sent = paths()));
  form.addEventListener("done", () => {
    hold(paths().filter((path) => !sent.includes(path)));
    if (form.isConnected) document.getElementById("latest").click();
  });
  const over = (event) => event.dataTransfer.types.includes("Files") && event.preventDefault();
  document.addEventListener("dragover", over, { signal });
  document.addEventListener("drop", (event) => take(event, event.dataTransfer.files), { signal });
  hold(paths());
}
