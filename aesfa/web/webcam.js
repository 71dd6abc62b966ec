// The page's half of the webcam; webcam.py is the server's, and describes the messages.
window.mirror = (() => {
  const REFUSED = 1008, UNKNOWN_TICKET = 4001;
  const SIZES = [240, 360, 480, 720], FIRST_SIZE = 480;
  const FRAME_MS = 33, REVIEW_MS = 2000, RETRY_MS = 1000, STALLED_MS = 10000, BACK_OFF_MS = 30000;
  const CAMERA_ERRORS = {
    NotAllowedError: "The camera is blocked. Allow it in the address bar, then press Start.",
    NotFoundError: "No camera was found. Connect one, then press Start.",
    OverconstrainedError: "That camera is gone. Choose another, then press Start.",
    NotReadableError: "Another program is using the camera. Close it, then press Start.",
  };
  let ticket = "";
  let session = null;

  const part = (tag) => document.querySelector(`#mirror ${tag}`);
  const control = (name) => document.querySelector(`#mirror-controls [name=${name}]`);
  const release = (camera) => camera?.getTracks().forEach((track) => track.stop());
  const say = (message) => part("p").textContent !== message && (part("p").textContent = message);
  const enable = (on) => ["snapshot", "record", "full"].forEach((name) => (control(name).disabled = !on));
  const renewTicket = () => document.querySelector("#renew-ticket").click();
  const sizeOf = (own) => own.recordedSize ?? (Number(control("size").value) || own.size);

  function save(blob, name) {
    const href = URL.createObjectURL(blob);
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }

  function stop(message = "Press Start to see yourself painted.") {
    if (!session) return;
    session.recorder?.stop();
    release(session.camera);
    session.socket?.close();
    session = null;
    say(message);
    enable(false);
    part("output").textContent = "";
    part("canvas").width = 0;
    control("start").textContent = "Start the camera";
  }

  async function start() {
    const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
    const own = (session = { video, canvas: document.createElement("canvas"), size: FIRST_SIZE, tooSlow: {}, sent: 0 });
    control("start").textContent = "Stop the camera";
    if (!navigator.mediaDevices) {
      return stop("Browsers allow the camera only on localhost or over HTTPS. Start the app with --https.");
    }
    say("Waiting for the camera…");
    try {
      const id = control("camera").value;
      const which = id ? { deviceId: { exact: id } } : { facingMode: "user" };
      own.camera = await navigator.mediaDevices.getUserMedia({ video: { ...wishes(own), ...which } });
      if (session !== own) return release(own.camera);
      own.camera.getVideoTracks()[0].onended = () => stop("The camera was disconnected. Connect it, then press Start.");
      video.srcObject = own.camera;
      await video.play();
      await listCameras();
    } catch (error) {
      if (session === own) stop(CAMERA_ERRORS[error.name] ?? `The camera did not start: ${error.message}`);
    }
    if (session !== own) return;
    connect(own);
    video.requestVideoFrameCallback(function next(now, frame) {
      if (session !== own) return;
      send(own, frame.captureTime ?? now);
      video.requestVideoFrameCallback(next);
    });
  }

  function wishes(own) {
    own.captured = Math.max(FIRST_SIZE, sizeOf(own));
    return { width: (own.captured * 4) / 3, height: own.captured, frameRate: 30 };
  }

  async function listCameras() {
    const list = control("camera"), chosen = list.value;
    const cameras = (await navigator.mediaDevices.enumerateDevices()).filter(({ kind }) => kind === "videoinput");
    list.replaceChildren(list.options[0], ...cameras.map(({ label, deviceId }) => new Option(label, deviceId)));
    list.value = chosen;
  }

  function connect(own) {
    if (session !== own) return;
    const address = new URL("webcam", location.origin + location.pathname.replace(/\/?$/, "/"));
    address.protocol = address.protocol.replace("http", "ws");
    const socket = Object.assign(new WebSocket(address), { binaryType: "arraybuffer" });
    Object.assign(own, { socket, waiting: new Map(), window: 2, period: null, heard: performance.now() });
    socket.onopen = () => socket.send(ticket);
    socket.onmessage = ({ data }) => show(own, data);
    socket.onclose = ({ code, reason }) => {
      if (session !== own) return;
      if (code === REFUSED && reason) return stop(reason);
      if (code === UNKNOWN_TICKET) renewTicket();
      else say("The connection was lost. Reconnecting…");
      setTimeout(connect, code === UNKNOWN_TICKET ? RETRY_MS / 2 : RETRY_MS, own);
    };
  }

  // Only as many frames travel as the network can hold. The rest are dropped, so the picture never falls behind.
  function send(own, capturedAt) {
    const { video, canvas, socket, waiting } = own;
    if (socket.readyState !== WebSocket.OPEN) return;
    if (own.period) own.period.offered++;
    if (waiting.size >= own.window) {
      if (performance.now() - own.heard < STALLED_MS) return;
      const lost = socket.onclose; // A connection that drops in silence can take minutes to close.
      Object.assign(socket, { onclose: null, onmessage: null }).close();
      return lost({});
    }
    const size = sizeOf(own);
    if (own.captured !== Math.max(FIRST_SIZE, size)) own.camera.getVideoTracks()[0].applyConstraints(wishes(own)).catch(() => {});
    const scale = Math.min(1, size / Math.min(video.videoWidth, video.videoHeight));
    const [width, height] = [video.videoWidth, video.videoHeight].map((side) => 2 * Math.round((side * scale) / 2));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d", { alpha: false, willReadFrequently: true });
    const flip = control("flip").checked;
    context.setTransform(flip ? -1 : 1, 0, 0, 1, flip ? width : 0, 0);
    context.drawImage(video, 0, 0, width, height);
    // toBlob waits for the page to be idle, which can take a second. This encodes at once.
    const encoded = atob(canvas.toDataURL("image/jpeg", 0.9).split(",")[1]);
    const bytes = new Uint8Array(4 + encoded.length);
    new DataView(bytes.buffer).setUint32(0, ++own.sent, true);
    for (let at = 0; at < encoded.length; at++) bytes[4 + at] = encoded.charCodeAt(at);
    waiting.set(own.sent, { capturedAt, sentAt: performance.now() });
    socket.send(bytes);
  }

  async function show(own, reply) {
    const header = new DataView(reply), number = header.getUint32(0, true);
    const [waited, painting] = [4, 8].map((at) => header.getFloat32(at, true));
    const { capturedAt, sentAt } = own.waiting.get(number);
    for (const earlier of own.waiting.keys()) if (earlier <= number) own.waiting.delete(earlier);
    own.heard = performance.now();
    review(own, own.heard - sentAt - waited - painting, painting);
    const picture = await createImageBitmap(new Blob([reply.slice(12)], { type: "image/jpeg" }));
    if (session !== own || number < own.shown) return picture.close();
    own.shown = number;
    const canvas = part("canvas"), { width, height } = picture;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    canvas.getContext("2d", { alpha: false }).drawImage(picture, 0, 0);
    picture.close();
    say("");
    if (control("record").disabled) enable(true);
    // The benchmark listens to this: the time from capture until the browser draws.
    requestAnimationFrame(() => dispatchEvent(new CustomEvent("painted", { detail: performance.now() - capturedAt })));
  }

  // Every two seconds: show the rate, and fit the frames in flight and the automatic size to it.
  function review(own, travelMs, paintMs) {
    const now = performance.now(), size = sizeOf(own);
    if (own.period?.size !== size) own.period = { size, since: now, offered: 0, travel: [], paint: [] };
    const { since, offered, travel, paint } = own.period;
    travel.push(Math.max(0, travelMs));
    paint.push(paintMs);
    own.window = Math.min(10, 2 + Math.round(Math.min(...travel) / FRAME_MS));
    if (now - since < REVIEW_MS) return;
    own.period = null;
    const typical = paint.sort((a, b) => a - b)[paint.length >> 1], index = SIZES.indexOf(own.size);
    part("output").textContent = `${Math.round((1000 * (paint.length - 1)) / (now - since))} fps`;
    if (size !== own.size) return;
    const larger = SIZES[index + 1];
    if (index > 0 && (paint.length < 0.75 * offered || typical > 1.4 * FRAME_MS)) {
      own.tooSlow[size] = now;
      own.size = SIZES[index - 1];
    } else if (larger && typical * (larger / size) ** 2 < 0.8 * FRAME_MS && !(now - own.tooSlow[larger] < BACK_OFF_MS)) {
      own.size = larger;
    }
  }

  function record() {
    const own = session;
    if (own.recorder) return own.recorder.stop();
    const mimeType = ["video/mp4;codecs=avc1", "video/webm"].find((type) => MediaRecorder.isTypeSupported(type));
    const recorder = new MediaRecorder(part("canvas").captureStream(), { mimeType, videoBitsPerSecond: 6e6 });
    Object.assign(own, { recorder, recordedSize: sizeOf(own) });
    recorder.ondataavailable = ({ data }) => data.size && save(data, `painted.${mimeType.match(/mp4|webm/)}`);
    recorder.onstop = () => {
      own.recorder = own.recordedSize = null;
      control("record").textContent = "Record";
    };
    recorder.start();
    control("record").textContent = "Save the recording";
  }

  document.addEventListener("visibilitychange", () => document.hidden && stop());
  return {
    record,
    stop: () => stop(),
    toggle: () => (session ? stop() : start()),
    use: (issued) => void (ticket = issued || ticket),
    switchCamera: () => session && (stop(), start()),
    snapshot: () => part("canvas").toBlob((blob) => save(blob, "painted.png")),
    fullScreen: () => document.querySelector("#mirror").requestFullscreen?.(),
  };
})();
