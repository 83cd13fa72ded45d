// The pages work without this. It keeps them current, and keeps chosen photos for a second try.
"use strict";

const PICTURE_EVERY_MS = 250;
const DECISIONS_EVERY_MS = 1000;
const RETRY_MS = 2000;
const PATIENCE_MS = 15000;

const byId = (id) => document.getElementById(id);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

async function ask(url, options) {
  const response = await fetch(url, options);
  if (response.redirected) {
    location.assign(response.url); // the session is over
    await new Promise(() => {});
  }
  return response;
}

// One request at a time, and none while the tab is hidden.
async function poll(everyMs, url, show) {
  for (;;) {
    let wait = pause(everyMs);
    try {
      if (!document.hidden) {
        const response = await ask(url(), { signal: AbortSignal.timeout?.(PATIENCE_MS) });
        if (!response.ok) throw new Error(response.statusText);
        await show(response);
        byId("offline").hidden = true;
      }
    } catch {
      byId("offline").hidden = false;
      wait = pause(RETRY_MS);
    }
    await wait;
  }
}

function watch(camera) {
  const [image, progress, caption] = camera.querySelectorAll("img, progress, figcaption");
  poll(PICTURE_EVERY_MS, () => camera.dataset.source, async (response) => {
    const hint = decodeURIComponent(response.headers.get("X-Hint"));
    if (caption.textContent !== hint) caption.textContent = hint;
    progress.hidden = !response.headers.has("X-Enrolled");
    progress.value = Number(response.headers.get("X-Enrolled"));
    image.hidden = response.status === 204;
    if (image.hidden) return;
    const previous = image.src;
    image.src = URL.createObjectURL(await response.blob());
    await image.decode().finally(() => URL.revokeObjectURL(previous));
  });
}

function follow(holder) {
  const url = new URL(holder.dataset.follow, location);
  const newer = () => {
    url.searchParams.set("have", holder.firstElementChild.dataset.stamp);
    return url;
  };
  poll(DECISIONS_EVERY_MS, newer, async (response) => {
    if (response.status === 200) holder.replaceChildren(...(await parse(response)).body.children);
  });
}

function limitPhotos(input) {
  const { most, mostMb } = input.dataset;
  input.addEventListener("change", () => {
    const bytes = [...input.files].reduce((sum, file) => sum + file.size, 0);
    const fits = input.files.length <= most && bytes <= mostMb * 1e6;
    input.setCustomValidity(fits ? "" : `Choose at most ${most} photos, and ${mostMb} MB in all.`);
    input.reportValidity();
  });
}

function enrolInPlace(form, report) {
  const start = form.querySelector("button");
  const say = (textContent, kind) =>
    report.replaceChildren(Object.assign(document.createElement("p"), { textContent, className: `note ${kind}` }));
  // An overruling is about the name and the photos that were refused, not about new ones.
  form.addEventListener("input", () => start.disabled || report.replaceChildren());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const body = new FormData(form);
    if (event.submitter?.name) body.set(event.submitter.name, event.submitter.value);
    start.disabled = true;
    say("Working…", "");
    byId("camera")?.scrollIntoView({ block: "nearest" });
    try {
      const page = await parse(await ask(form.action, { method: "POST", body }));
      const answer = page.getElementById("report");
      if (answer) report.replaceChildren(...answer.children);
      else say(page.querySelector(".note:not([hidden])").textContent, "bad");
    } catch {
      say("The door did not answer. Reload the page, and look under People before you try again.", "bad");
    }
    start.disabled = false;
    report.focus();
  });
}

if (byId("camera")) watch(byId("camera"));
if (byId("photos")) limitPhotos(byId("photos"));
if (byId("enrol")) enrolInPlace(byId("enrol"), byId("report"));
document.querySelectorAll("[data-follow]").forEach(follow);
for (const form of document.querySelectorAll("[data-confirm]")) {
  form.addEventListener("submit", (event) => confirm(form.dataset.confirm) || event.preventDefault());
}
