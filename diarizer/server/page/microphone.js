// The microphone as a flow of samples.

const DENIED = "The microphone is not allowed. Allow it in this site's settings, by the address bar, and press Listen.";
const MISSING = "No microphone was found. Plug one in, and press Listen.";
const BUSY = "The microphone cannot be opened. Close other programs that use it, and press Listen.";
const REFUSALS = {
  NotAllowedError: DENIED,
  SecurityError: DENIED,
  NotFoundError: MISSING,
  OverconstrainedError: MISSING,
  NotReadableError: BUSY,
  AbortError: BUSY,
};

async function borrowed() {
  if (!navigator.mediaDevices) {
    throw new Error(
      "A browser lends the microphone only to localhost or over HTTPS. Open the page that way, or choose a file.",
    );
  }
  // The browser's own clean-up makes voices more alike.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  try {
    return await navigator.mediaDevices.getUserMedia({ audio });
  } catch (error) {
    throw new Error(REFUSALS[error.name] ?? `The microphone cannot be opened: ${error.message}`, { cause: error });
  }
}

/** Gives { rate, start(onSamples, onEnded), close() }. An error's message is for the user. */
export async function openMicrophone() {
  const stream = await borrowed();
  const [track] = stream.getAudioTracks();
  const context = new AudioContext();
  let tap = null;

  function close() {
    if (tap) tap.port.onmessage = null;
    track.onended = null;
    track.stop();
    context.close().catch(() => {});
  }

  function start(onSamples, onEnded) {
    tap = new AudioWorkletNode(context, "tap", { channelCount: 1, channelCountMode: "explicit" });
    tap.port.onmessage = ({ data }) => onSamples(data);
    // The tap's output is silence.
    context.createMediaStreamSource(stream).connect(tap).connect(context.destination);
    context.resume().catch(() => {});
    track.onended = onEnded;
    if (track.readyState === "ended") onEnded();
  }

  try {
    await context.audioWorklet.addModule(new URL("tap.js", import.meta.url));
  } catch (error) {
    close();
    throw new Error("The page could not load its last part. See that the server runs, and press Listen.", {
      cause: error,
    });
  }
  return { rate: context.sampleRate, start, close };
}
