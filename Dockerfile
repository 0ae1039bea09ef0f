FROM node:26-trixie-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
# The image holds what the npm package holds, with the dependencies that the lock file names.
RUN npm pack --silent && tar -xzf claw-*.tgz && cp package-lock.json package/ \
  && cd package && npm ci --omit=dev --ignore-scripts

FROM node:26-trixie-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates git redis-server tini \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /app/package /opt/claw
RUN chmod +x /opt/claw/dist/cli/main.js && ln -s /opt/claw/dist/cli/main.js /usr/local/bin/claw \
  && install -d -o node -g node -m 700 /data
ENV NODE_ENV=production HOST=0.0.0.0 PORT=3000 CLAW_WORKER_PORT=3000 CLAW_DATA_DIR=/data
USER node
WORKDIR /data
VOLUME /data
EXPOSE 3000
HEALTHCHECK --start-period=30s --timeout=10s \
  CMD node -e "fetch('http://127.0.0.1:' + process.env.PORT + '/healthz').then((response) => process.exit(response.ok ? 0 : 1))"
ENTRYPOINT ["tini", "--", "claw"]
CMD ["serve"]
