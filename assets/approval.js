// Composes the approval command from the checkboxes. The page approves nothing: a maintainer must post the command.
function updateCommand() {
  const command = document.querySelector("[data-proposal-id]");
  if (!command) return;
  const excludedRefs = [...document.querySelectorAll("[name=item]:not(:checked)")].map(({ value }) => `#${value}`);
  const exception = excludedRefs.length > 0 ? ` except ${excludedRefs.join(" ")}` : "";
  command.textContent = `/claw approve ${command.dataset.proposalId}${exception}`;
}

document.addEventListener("change", updateCommand);
// A browser restores the checkboxes after back navigation, without a `change` event.
window.addEventListener("pageshow", updateCommand);
