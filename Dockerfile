FROM python:3.12-slim-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends build-essential
COPY . /source
# Portable, since an image seldom runs on the CPU that built it.
RUN python -m venv /opt/reame \
    && /opt/reame/bin/pip install --no-cache-dir --config-settings cmake.define.REAME_PORTABLE=ON /source

FROM python:3.12-slim-bookworm
COPY --from=build /opt/reame /opt/reame
RUN useradd --uid 10001 --home-dir /data reame && install --directory --owner reame --mode 700 /data
ENV PATH=/opt/reame/bin:$PATH REAME_HOME=/data REAME_HOST=0.0.0.0
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["reame"]
CMD ["run", "qwen2.5-1.5b", "--serve"]
