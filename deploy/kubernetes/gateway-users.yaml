# The gateway's users. One with no token_sha256 cannot come in, so this file lets nobody in.
# `runkeel gateway --new-token` makes a token, and the line to add. An edit needs no restart.
- name: back-end
  role: service
  tenants: [default]
