// The box in which the operator writes a message.

import { newKey } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { icon } from "./icons.js";
import { action, iconButton } from "./widgets.js";

/** @import { Outgoing } from "../lib/line.js" */

/** @type {Map<string, Outgoing>} What was written in each place and not sent. It gets a new key whenever it changes. */
const unsent = new Map();

/**
 * @param {string} place Names the conversation.
 * @param {(message: Outgoing) => Promise<void>} say
 */
export function composer(place, say, { takesFiles = false } = {}) {
  const current = () => unsent.get(place) ?? { text: "", files: [], key: "" };
  const input = h(
    "textarea",
    { rows: 1, "aria-label": t("chat.message"), placeholder: t("chat.placeholder") },
    current().text,
  );
  const chips = h("div", { class: "row chips" });
  const picker = h("input", { type: "file", multiple: true, hidden: true });

  /** @param {File[]} files */
  function change(files = current().files) {
    unsent.set(place, { text: input.value, files, key: newKey() });
    drawFiles();
  }

  function drawFiles() {
    const { files } = current();
    const chip = (/** @type {File} */ file) =>
      h(
        "span",
        { class: "chip" },
        h("span", { class: "clip" }, file.name),
        iconButton("close", t("chat.detach", { name: file.name }), () => change(files.filter((it) => it !== file))),
      );
    fill(chips, files.map(chip));
  }

  /** @param {FileList | null | undefined} files @param {Event} event */
  function attach(files, event) {
    if (!takesFiles || !files?.length) return;
    event.preventDefault();
    change([...current().files, ...files]);
    picker.value = "";
  }

  // The words stay in the box until the gateway has stored them.
  async function submit() {
    const message = current();
    if (!message.text.trim() && message.files.length === 0) return;
    await say({ ...message, text: message.text.trim() });
    if (input.value.startsWith(message.text)) input.value = input.value.slice(message.text.length);
    change(current().files.filter((file) => !message.files.includes(file)));
    input.focus();
  }

  const send = action(icon("send"), submit, { class: "primary", "aria-label": t("chat.send"), title: t("chat.send") });
  const clip = takesFiles && iconButton("attach", t("chat.attach"), () => picker.click());
  const form = h("div", { class: "composer" }, chips, clip, picker, input, send);
  picker.addEventListener("change", (event) => attach(picker.files, event));
  form.addEventListener("dragover", (event) => takesFiles && event.preventDefault());
  form.addEventListener("drop", (event) => attach(event.dataTransfer?.files, event));
  input.addEventListener("paste", (event) => attach(event.clipboardData?.files, event));
  input.addEventListener("input", () => change());
  input.addEventListener("keydown", (event) => {
    // Enter also ends an input method's composition, which Safari reports only by the key code.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    send.click();
  });
  drawFiles();
  return { form, input, send };
}
