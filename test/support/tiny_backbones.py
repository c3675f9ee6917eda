"""The language and vision models under SmolVLA, pi0 and GR00T, with few weights and a few words.

Run in LeRobot's environment. pi0's sizes are fixed in LeRobot's code, so to serve a tiny one, run this
module in place of ``-m simreal_ros``.
"""

import sys

import tokenizers
import transformers

SMALL = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
TEXT = SMALL | {"num_key_value_heads": 2, "head_dim": 16, "vocab_size": 32}


def settings_for(kind, folder):
    """Saves what this type of policy builds on, and returns the settings that point to it."""
    savers = {"smolvla": _smolvlm, "pi0": _paligemma, "groot": _groot}
    return savers[kind](str(folder)) if kind in savers else {}


def _tokenizer(**special):
    words = ["[PAD]", "[UNK]", "pick", "the", "cube"]
    model = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: i for i, w in enumerate(words)}, "[UNK]"))
    model.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=model, pad_token="[PAD]", unk_token="[UNK]", extra_special_tokens=special
    )


def _smolvlm(folder):
    tokenizer = _tokenizer(
        **{f"{name}_token": f"<{name}>" for name in ("fake_image", "global_image", "image", "video")}
    )
    images, videos = transformers.SmolVLMImageProcessor(), transformers.SmolVLMVideoProcessor()
    transformers.SmolVLMProcessor(images, tokenizer, videos).save_pretrained(folder)
    transformers.SmolVLMConfig(
        text_config=TEXT | {"model_type": "llama"},
        vision_config=SMALL | {"image_size": 64, "patch_size": 16},
        pad_token_id=0,
    ).save_pretrained(folder)
    return {"vlm_model_name": folder}


def _paligemma(folder):
    _shrink_pi0()
    _tokenizer().save_pretrained(folder)
    return {"text_tokenizer_name": folder}


def _shrink_pi0():
    from lerobot.policies.pi0 import modeling_pi0 as pi0

    vlm, expert = pi0.PaliGemmaForConditionalGenerationWithPiGemma, pi0.PiGemmaForCausalLM

    def small_vlm(config):
        config.text_config.update({"vocab_size": 32})
        config.vision_config.update(SMALL | {"projection_dim": 32})
        return vlm(config=config)

    def small_expert(config):
        config.update({"vocab_size": 32})
        return expert(config=config)

    pi0.PaliGemmaForConditionalGenerationWithPiGemma, pi0.PiGemmaForCausalLM = small_vlm, small_expert
    pi0.get_gemma_config = lambda _: pi0.GemmaConfig(32, 2, 32, 8, 1, 16)


def _groot(folder):
    from lerobot.policies.groot.groot_n1_7 import GR00T_N1_7_DEFAULTS, GR00TN17, GR00TN17Config

    names = ("image", "video", "vision_start", "vision_end")
    tokenizer = _tokenizer(**{f"{name}_token": f"<{name}>" for name in names})
    tokenizer.chat_template = (
        "{% for part in messages[0].content %}"
        "{{ part.text or '<vision_start><image><vision_end>' }}{% endfor %}"
    )
    ids = {f"{name}_token_id": tokenizer.convert_tokens_to_ids(f"<{name}>") for name in names}
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [4, 2, 2]}
    vision = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 32}
    for part in (
        tokenizer,
        transformers.Qwen2VLImageProcessor(patch_size=16),
        transformers.Qwen3VLVideoProcessor(),
        transformers.Qwen3VLConfig(
            text_config=TEXT | {"rope_parameters": rope},
            vision_config=vision | {"deepstack_visual_indexes": [0]},
            **ids,
        ),
    ):
        part.save_pretrained(f"{folder}-vlm")
    heads = {"num_layers": 2, "num_attention_heads": 2, "attention_head_dim": 16}
    config = GR00TN17Config(
        model_name=f"{folder}-vlm",
        **dict.fromkeys(("backbone_embedding_dim", "hidden_size", "input_embedding_dim"), 32),
        diffusion_model_cfg=GR00T_N1_7_DEFAULTS["diffusion_model_cfg"] | heads | {"output_dim": 32},
        vl_self_attention_cfg=GR00T_N1_7_DEFAULTS["vl_self_attention_cfg"] | heads,
    )
    GR00TN17(config, load_backbone_weights=False).save_pretrained(folder)
    return {"base_model_path": folder}


if __name__ == "__main__":
    from simreal_ros.cli import main

    _shrink_pi0()
    sys.exit(main())
