# `diarize serve` in a container. docs/systems.md says how to build and run it.
FROM python:3.13-slim

# Kernels are compiled as the server starts, for the processor that it then finds.
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*

ARG EXTRAS=serve
RUN --mount=target=/source,rw pip install --no-cache-dir "/source[$EXTRAS]"

RUN useradd --create-home --uid 1000 diarize && install -d -o diarize /home/diarize/.cache
USER 1000
WORKDIR /home/diarize
VOLUME /home/diarize/.cache
EXPOSE 8765

HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8765); c.request('GET', '/health'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["diarize", "serve", "--host", "0.0.0.0"]
