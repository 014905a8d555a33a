ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY migrations migrations
COPY service service
RUN python3 -m venv /opt/fitline \
    && /opt/fitline/bin/pip install --no-cache-dir --constraint constraints.txt '.[s3,dask,onnx]'

FROM ${BASE}
# LightGBM needs OpenMP's library.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home fitline \
    && install --directory --owner fitline --mode 700 /data
COPY --from=build /opt/fitline /opt/fitline
ENV PATH=/opt/fitline/bin:$PATH FITLINE_HOME=/data NUMBA_CACHE_DIR=/home/fitline/numba
USER 10001
WORKDIR /home/fitline
# Compile the hot loops.
RUN python -m fitline.worker.preload
VOLUME /data
EXPOSE 8000
CMD ["fitline", "serve", "--host", "0.0.0.0"]
