# Agent workers and the gateway share this file. The default model comes from the secret `model`.
gateway:
  operators:
    admin: {key: "${ADMIN_KEY}"}
  apps:
    shop: {keys: ["${SHOP_KEY}"]}
