// Clicks through the report in the frame, and writes what it showed as hexadecimal JSON.
window.addEventListener("load", () => {
  const frame = /** @type {HTMLIFrameElement} */ (document.querySelector("iframe"));
  const page = /** @type {Document} */ (frame.contentDocument);
  /** @type {number[]} */
  const clicks = JSON.parse(frame.dataset.clicks ?? "");
  const steps = clicks.map((index) => {
    page.querySelectorAll("input")[index].click();
    return {
      features: JSON.parse(page.getElementById("chosen")?.dataset.features ?? ""),
      values: [...page.querySelectorAll("dd")].map((answer) => JSON.parse(answer.dataset.value ?? "")),
    };
  });
  const shown = {
    steps,
    title: page.title,
    labels: [...page.querySelectorAll("label")].map((label) => label.textContent?.trim()),
    injected: page.querySelectorAll("img, b").length + page.scripts.length - 2,
    requests: frame.contentWindow?.performance.getEntriesByType("resource").length,
  };
  const bytes = [...new TextEncoder().encode(JSON.stringify(shown))];
  document.querySelector("output")?.append(bytes.map((byte) => byte.toString(16).padStart(2, "0")).join(""));
});
