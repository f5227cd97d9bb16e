# The Paddock server. docs/guides/deploy.md says how to build and run it.
ARG GO_IMAGE=golang:1.26
ARG BASE_IMAGE=debian:stable-slim

FROM $GO_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /paddock ./cmd/paddock

FROM $BASE_IMAGE
# Commands use this image's programs. Tini reaps the processes that outlive their parents.
RUN apt-get update \
	&& apt-get install -y --no-install-recommends bash ca-certificates git tini \
	&& rm -rf /var/lib/apt/lists/* \
	&& useradd --uid 1000 --user-group --create-home paddock \
	&& install -d -o paddock -g paddock /project \
	&& install -d -o paddock -g paddock -m 0700 /data
COPY --from=build /paddock /usr/local/bin/paddock

# Kubernetes can tell only from a number that the user is not root.
USER 1000:1000
ENV PADDOCK_DATA=/data
VOLUME /data
WORKDIR /project
EXPOSE 2024
ENTRYPOINT ["tini", "--", "paddock"]
CMD ["serve", "--addr", "0.0.0.0:2024", "--log-format", "json"]
