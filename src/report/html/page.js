// Each slider shows its iteration spaces as they are after that many instances have run.
for (const player of document.querySelectorAll(".player")) {
  const slider = player.querySelector("input");
  const show = () => {
    const now = slider.valueAsNumber;
    for (const figure of player.querySelectorAll("figure")) {
      for (const point of figure.querySelectorAll("[data-at]")) {
        const at = Number(point.dataset.at);
        point.classList.toggle("waiting", at > now);
        point.classList.toggle("running", at === now);
      }
      const running = figure.querySelector(".running title");
      figure.querySelector("output").textContent = running ? `${now}: ${running.textContent}` : "";
    }
  };
  slider.addEventListener("input", show);
  show();
}
