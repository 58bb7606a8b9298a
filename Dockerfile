FROM python:3.12-slim AS dependencies
ENV PATH=/opt/tidemill/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# The root is read-only at run time, so all bytecode is compiled now: the standard library's here, the rest by pip.
RUN python -m venv /opt/tidemill \
 && python -m compileall -q "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY requirements/runtime.txt /tmp/runtime.txt
# uv is copied into tasks' images, so it is the build for musl, which is static and runs in any of them.
RUN pip install --quiet --requirement /tmp/runtime.txt \
 && pip install --quiet --constraint /tmp/runtime.txt --only-binary :all: --platform "musllinux_1_1_$(uname -m)" --target /tmp/uv uv \
 && mv /tmp/uv/bin/uv /opt/tidemill/bin/uv \
 && rm -r /tmp/uv

FROM dependencies AS package
COPY requirements/build.txt /tmp/build.txt
RUN pip install --quiet --requirement /tmp/build.txt
COPY . /src
RUN pip install --quiet --no-deps --no-build-isolation --root /package /src

FROM dependencies
COPY --from=package /package/opt/tidemill /opt/tidemill
USER 65532:65532
ENTRYPOINT ["tidemill"]
