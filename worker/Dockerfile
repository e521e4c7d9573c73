# The build context is the repository root. The two images share every layer down to the scripts.
FROM python:3.13-slim
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
COPY requirements.txt /src/
RUN pip install -r /src/requirements.txt && useradd --uid 10001 --create-home dropqueue \
    && install -d -o dropqueue /data
COPY pyproject.toml README.md LICENSE /src/
COPY dropqueue /src/dropqueue
RUN pip install --no-deps /src && rm -r /src
ENV DROPQUEUE_REDIS_URL=redis://redis:6379/0 DROPQUEUE_DATA_DIR=/data DROPQUEUE_HEALTH_FILE=/tmp/alive
HEALTHCHECK --interval=15s --start-period=30s CMD find /tmp/alive -newermt '30 seconds ago' | grep -q .

COPY examples/placeholder.sh /examples/
COPY worker/worker.py worker/script.py /
RUN chmod 755 /*.py /examples/*
# Without this, glibc keeps the memory of large pages after it is freed, in up to eight heaps a core.
ENV MALLOC_MMAP_THRESHOLD_=262144
USER 10001
WORKDIR /home/dropqueue
CMD ["/worker.py"]
