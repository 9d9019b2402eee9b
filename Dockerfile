# UNBUILT: this file has never been built or run. See docs/operations.md.
FROM python:3.13-slim

RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap ca-certificates curl git tini \
    && rm -rf /var/lib/apt/lists/*

# Such as "[cluster]" or "[recall,voice]".
ARG EXTRAS=""
COPY . /src
RUN python -m venv /opt/sayso \
    && /opt/sayso/bin/pip install --no-cache-dir -c /src/constraints.txt "/src${EXTRAS}" \
    && ln -s /opt/sayso/bin/sayso /usr/local/bin/sayso \
    && useradd --create-home --uid 1000 sayso \
    && install -d -o sayso -g sayso -m 700 /data

USER sayso
WORKDIR /home/sayso
ENV SAYSO_HOME=/data
VOLUME /data
EXPOSE 8642
HEALTHCHECK CMD ["curl", "-fsS", "http://127.0.0.1:8642/healthz"]
# tini reaps what commands leave behind, and passes SIGTERM and SIGHUP on.
ENTRYPOINT ["tini", "--", "sayso"]
CMD ["run"]
