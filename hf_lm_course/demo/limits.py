"""What one visitor may ask of the server."""

TEXT_CHARACTERS = 500
LEAST_TRAINING_BYTES = 5000  # a race is judged on text held out, and less leaves too little
UPLOAD_BYTES = 2_000_000
RECEIVED_BYTES = 50_000_000  # up to this size, it is the page that refuses an upload, in the visitor's language
BEAMS = 5
BEAM_STEPS = 6
NEW_TOKENS = 200
CHAT_TURNS = 4  # which share the new tokens
ATTENTION_TOKENS = 48
LARGE_MODEL_PARAMETERS = 50_000_000
LARGE_MASKED_TOKENS = 24  # a masked model runs once for each token that it scores
TRAINING_SECONDS = 40  # for each model of a race
RACE_SECONDS = 600  # after which a race is taken to hang
OWN_MODELS = 9
QUEUE = 2000  # requests
IDLE_SECONDS = 3600  # after which a visitor's files and models are deleted
