# claw beside NapCat. docs/guide/deploy.md says how to start it. It has never been run.
name: claw

services:
  claw:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    init: true
    restart: unless-stopped
    # Longer than gateway.shutdown_grace_s.
    stop_grace_period: 45s
    ports:
      - "127.0.0.1:7878:7878"
    volumes:
      - claw:/data

  napcat:
    image: mlikiowa/napcat-docker:latest
    restart: unless-stopped
    ports:
      # NapCat's own web page, on which you log in to QQ.
      - "127.0.0.1:6099:6099"
    volumes:
      - napcat-config:/app/napcat/config
      - napcat-qq:/app/.config/QQ

volumes:
  claw:
  napcat-config:
  napcat-qq:
