# Sends the place name to Open-Meteo (https://open-meteo.com), whose keyless API is for non-commercial use.
# WEATHER_GEOCODING_URL and WEATHER_FORECAST_URL replace its two base URLs, as for a server of your own.
name: get_current_weather
version: 1.0.0
summary: Get the weather in a town or city right now.
description: Use it for the present temperature, rain, snow, wind or humidity of a place that the user names.
not_for: Forecasts, or the weather on past days.
triggers:
  - What's the weather like in Paris?
  - Is it raining in Tokyo?
  - 北京现在天气怎么样？
tags: [weather]
side_effects: no_op
timeout_seconds: 10
cache_seconds: 300
fallback_message: The weather service cannot be reached at the moment.
input_schema:
  type: object
  properties:
    location:
      type: string
      description: A town or city, with its country or state after a comma if the name is common
      minLength: 1
      maxLength: 200
      examples: [Berlin, "Paris, Texas"]
    unit:
      type: string
      description: The temperature scale
      enum: [celsius, fahrenheit]
      default: celsius
  required: [location]
run: {builtin: get_current_weather}
tests:
  - name: a blank location is refused
    arguments: {location: " "}
    error_code: input_invalid
