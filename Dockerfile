# docker build -t skillbus .                         the three programs and the shipped skills
# docker build -t skillbus-python --target python .  the same with Python, for script skills

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /out/bin/ ./cmd/... \
    && cp --parents skills/*/skill.yaml /out

FROM python:3.13-slim AS python
COPY --from=build /out/bin /usr/local/bin
COPY --from=build /out/skills /skills
WORKDIR /app
USER 65532:65532
CMD ["skillbus", "--help"]

FROM alpine:3.22 AS runtime
COPY --from=build /out/bin /usr/local/bin
COPY --from=build /out/skills /skills
WORKDIR /app
USER 65532:65532
CMD ["skillbus", "--help"]
