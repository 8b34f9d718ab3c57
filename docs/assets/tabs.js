// A step with no Docker tab uses its Linux tab. Material would leave it on the reader's last choice.
function showLinuxForDocker() {
  const inputsOf = (set) => [...set.querySelectorAll(":scope > input")];
  const named = (set, name) => inputsOf(set).find((input) => input.labels[0].textContent === name);
  for (const set of document.querySelectorAll(".tabbed-set")) {
    const linux = named(set, "Linux");
    if (linux && !linux.checked && !named(set, "Docker")) {
      // With this mark, Material does not switch the other sets to Linux too.
      linux.labels[0].setAttribute("data-md-switching", "");
      linux.click();
    }
  }
}

document.addEventListener("change", ({ target }) => {
  if (target.matches(".tabbed-set > input") && target.labels[0].textContent === "Docker") {
    showLinuxForDocker();
  }
});
document$.subscribe(() => {
  if (__md_get("__tabs")?.[0] === "Docker") showLinuxForDocker();
});
