# The demos' deployments with default settings, and the same models with no draft.

plain-360m:
  model: HuggingFaceTB/SmolLM2-360M-Instruct
  seq-len-configs: &chat
    - isl: 20
      osl: 64
      search-space:
        - conc-list: [1]

eagle3-360m:
  model: HuggingFaceTB/SmolLM2-360M-Instruct
  speculative-config: {method: eagle3, model: bundled/smollm2-360m-eagle3}
  seq-len-configs: *chat

mtp-360m:
  model: HuggingFaceTB/SmolLM2-360M-Instruct
  speculative-config: {method: mtp, model: bundled/smollm2-360m-mtp}
  seq-len-configs: *chat

dflash-360m:
  model: HuggingFaceTB/SmolLM2-360M-Instruct
  speculative-config: {method: dflash, model: bundled/smollm2-360m-dflash}
  seq-len-configs: *chat

ngram-360m:
  model: HuggingFaceTB/SmolLM2-360M-Instruct
  speculative-config: {method: ngram}
  seq-len-configs: *chat

ngram-mtp-360m:
  model: HuggingFaceTB/SmolLM2-360M-Instruct
  speculative-config: {method: ngram+mtp, model: bundled/smollm2-360m-mtp}
  seq-len-configs: *chat

plain-1.7b:
  model: HuggingFaceTB/SmolLM2-1.7B-Instruct
  seq-len-configs: *chat

fast-draft-1.7b:
  model: HuggingFaceTB/SmolLM2-1.7B-Instruct
  speculative-config: {method: draft_model, model: HuggingFaceTB/SmolLM2-135M-Instruct}
  seq-len-configs: *chat
