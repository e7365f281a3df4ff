// The sound, and the position in it. Without sound there is still a position.
// Its events: "move" for any new position, "seek" after a jump, and "state" when it starts, stops or gets other sound.

export class Player extends EventTarget {
  #audio;
  #duration;
  #stopAt = Infinity;
  #timer = 0;
  position = 0;
  sound = null;
  isUnplayable = false;

  constructor(audio, duration) {
    super();
    this.#audio = audio;
    this.#duration = duration;
    audio.ondurationchange =
      audio.onplay =
      audio.onpause =
      audio.onratechange =
        () => {
          this.#follow();
          this.#tell("state");
        };
    // Timers are slowed down in a hidden tab, but this event is not.
    audio.ontimeupdate = () => this.#follow();
    // The sound can be a little shorter than the result, and Play must still start anew.
    audio.onended = () => this.#duration - this.position < 1 && this.seek(this.#duration);
    audio.onerror = () => {
      this.isUnplayable = true;
      this.#tell("state");
    };
  }

  get canPlay() {
    return this.sound !== null && !this.isUnplayable;
  }

  get isPlaying() {
    return this.canPlay && !this.#audio.paused;
  }

  /** In seconds, or NaN while that is not known. */
  get soundLength() {
    return this.#audio.duration;
  }

  set speed(rate) {
    this.#audio.playbackRate = this.#audio.defaultPlaybackRate = rate;
  }

  /** A Blob, or null to let go of the last. */
  load(sound) {
    this.#audio.pause();
    URL.revokeObjectURL(this.#audio.src);
    this.sound = sound;
    this.isUnplayable = false;
    if (sound) this.#audio.src = URL.createObjectURL(sound);
    this.#tell("state");
  }

  seek(time) {
    this.#stopAt = Infinity;
    this.position = Math.max(0, Math.min(time, this.#duration));
    if (this.canPlay && !this.#audio.ended) this.#audio.currentTime = this.position;
    this.#tell("seek");
    this.#tell("move");
  }

  play(until = Infinity) {
    if (!this.canPlay) return;
    if (this.position >= this.#duration) this.seek(0);
    if (this.position >= this.#audio.duration) return;
    if (Math.abs(this.#audio.currentTime - this.position) > 0.001) this.#audio.currentTime = this.position;
    this.#stopAt = until;
    // It is refused when a pause comes first, which needs no message.
    this.#audio.play().catch(() => {});
  }

  pause() {
    this.#follow();
    this.#audio.pause();
  }

  #follow() {
    clearTimeout(this.#timer);
    if (!this.isPlaying) return;
    this.position = Math.min(this.#audio.currentTime, this.#stopAt, this.#duration);
    const secondsLeft = (this.#stopAt - this.position) / this.#audio.playbackRate;
    if (secondsLeft > 0) this.#timer = setTimeout(() => this.#follow(), Math.min(50, 1000 * secondsLeft));
    else this.#audio.pause();
    this.#tell("move");
  }

  #tell(type) {
    this.dispatchEvent(new Event(type));
  }
}
