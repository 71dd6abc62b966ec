// The page's half of the webcam; webcam.py is the server's.
window.mirror = (() => {
  const IN_FLIGHT = 2; // One frame is painted while the next travels. More would only queue.
  const REFUSED = 1008;
  const CAMERA_ERRORS = {
    NotAllowedError: "The camera is blocked. Allow it in the address bar, then press Start.",
    NotFoundError: "No camera was found. Connect one, then press Start.",
    NotReadableError: "Another program is using the camera. Close it, then press Start.",
  };
  let ticket = "";
  let shortSide = 0;
  let session = null;

  const part = (tag) => document.querySelector(`#mirror ${tag}`);
  const release = (camera) => camera?.getTracks().forEach((track) => track.stop());

  function stop(message = "Press Start to see yourself painted.") {
    if (!session) return;
    release(session.camera);
    session.socket?.close();
    session = null;
    part("p").textContent = message;
    part("output").textContent = "";
    part("canvas").width = 0;
  }

  async function start(size) {
    shortSide = size;
    if (session) return;
    const own = (session = { waiting: 0, shown: [], video: document.createElement("video") });
    if (!navigator.mediaDevices) return stop("Browsers allow the camera only on localhost or over HTTPS.");
    part("p").textContent = "Waiting for the camera…";
    try {
      own.camera = await navigator.mediaDevices.getUserMedia({ video: { width: 960, height: 720, facingMode: "user" } });
      if (session !== own) return release(own.camera);
      own.camera.getVideoTracks()[0].onended = () => stop("The camera was disconnected.");
      await Object.assign(own.video, { srcObject: own.camera, muted: true, playsInline: true }).play();
    } catch (error) {
      if (session === own) stop(CAMERA_ERRORS[error.name] ?? `The camera did not start: ${error.message}`);
    }
    if (session !== own) return;
    connect(own);
    own.video.requestVideoFrameCallback(function next() {
      if (session !== own) return;
      send(own);
      own.video.requestVideoFrameCallback(next);
    });
  }

  function connect(own) {
    const address = new URL("webcam", location.origin + location.pathname.replace(/\/?$/, "/"));
    address.protocol = address.protocol.replace("http", "ws");
    own.socket = new WebSocket(address);
    own.socket.onopen = () => use(ticket);
    own.socket.onmessage = ({ data }) => show(own, data);
    own.socket.onclose = ({ code, reason }) => {
      if (session === own) stop(code === REFUSED ? reason : "The connection was lost. Press Start to try again.");
    };
  }

  // A frame that arrives while the server is busy is dropped, so the picture never falls behind.
  function send(own) {
    const { video, socket } = own;
    if (own.waiting >= IN_FLIGHT || socket.readyState !== WebSocket.OPEN) return;
    own.waiting++;
    const scale = shortSide / Math.min(video.videoWidth, video.videoHeight);
    const canvas = (own.canvas ??= document.createElement("canvas"));
    [canvas.width, canvas.height] = [video.videoWidth, video.videoHeight].map((side) => Math.round(side * scale));
    const context = canvas.getContext("2d", { alpha: false, willReadFrequently: true });
    context.scale(-1, 1);
    context.drawImage(video, 0, 0, -canvas.width, canvas.height);
    // toBlob waits for the page to be idle, which can take a second. This encodes at once.
    const encoded = atob(canvas.toDataURL("image/jpeg", 0.9).split(",")[1]);
    const bytes = new Uint8Array(encoded.length);
    for (let at = 0; at < bytes.length; at++) bytes[at] = encoded.charCodeAt(at);
    socket.send(bytes);
  }

  async function show(own, jpeg) {
    own.waiting--;
    if (!jpeg.size) return; // The server has no style for us yet.
    const picture = await createImageBitmap(jpeg);
    if (session !== own) return;
    const canvas = part("canvas");
    [canvas.width, canvas.height] = [picture.width, picture.height];
    canvas.getContext("2d").drawImage(picture, 0, 0);
    picture.close();
    const now = performance.now();
    own.shown = [...own.shown.filter((time) => time > now - 2000), now];
    const rate = (1000 * (own.shown.length - 1)) / (now - own.shown[0]);
    part("p").textContent = "";
    part("output").textContent = rate ? `${Math.round(rate)} fps` : "";
  }

  function use(newTicket) {
    ticket = newTicket;
    if (session?.socket?.readyState === WebSocket.OPEN) session.socket.send(ticket);
  }

  return { start, use, stop: () => stop(), resize: (size) => void (shortSide = size) };
})();
