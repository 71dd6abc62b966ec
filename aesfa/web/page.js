// A picture pasted anywhere, or dropped on the painted one, becomes the photo.
(() => {
  function take(event, files) {
    const input = document.querySelector("#photo input[type=file]");
    if (!files?.length || !input || !document.querySelector("#photo").offsetParent) return;
    event.preventDefault();
    input.files = files;
    input.dispatchEvent(new Event("change", { bubbles: true }));
  }
  const onStage = (event) => event.target.closest?.("#painted-photo, #photo");
  addEventListener("paste", (event) => take(event, event.clipboardData.files));
  addEventListener("dragover", (event) => onStage(event) && event.preventDefault());
  addEventListener("drop", (event) => onStage(event) && (event.stopPropagation(), take(event, event.dataTransfer.files)), true);
})();
