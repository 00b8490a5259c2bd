package testenv

import (
	"fmt"
	"strings"
)

// llamaTemplate is ChatML with Hermes tool calls.
const llamaTemplate = `{%- if tools %}{{- '<|im_start|>system\n' }}
{%- if messages[0].role == 'system' %}{{- messages[0].content + '\n\n' }}{%- endif %}
{{- 'You can call these functions:\n<tools>' }}
{%- for t in tools %}{{- '\n' }}{{- t | tojson }}{%- endfor %}
{{- '\n</tools>\nCall one like this:\n<tool_call>\n{"name": <function-name>, "arguments": <args-json-object>}\n</tool_call><|im_end|>\n' }}
{%- endif %}
{%- for m in messages %}
{%- if m.role == 'system' and loop.first and tools %}
{%- elif m.role == 'tool' %}{{- '<|im_start|>user\n<tool_response>\n' + m.content + '\n</tool_response><|im_end|>\n' }}
{%- else %}{{- '<|im_start|>' + m.role + '\n' }}
{%- if m.content %}{{- m.content }}{%- endif %}
{%- if m.tool_calls %}{%- for c in m.tool_calls %}
{%- if m.content or not loop.first %}{{- '\n' }}{%- endif %}
{{- '<tool_call>\n{"name": "' + c.function.name + '", "arguments": ' }}
{%- if c.function.arguments is string %}{{- c.function.arguments }}{%- else %}{{- c.function.arguments | tojson }}{%- endif %}
{{- '}\n</tool_call>' }}
{%- endfor %}{%- endif %}
{{- '<|im_end|>\n' }}
{%- endif %}
{%- endfor %}
{%- if add_generation_prompt %}{{- '<|im_start|>assistant\n' }}{%- endif %}`

// GGUF's kinds of token.
const (
	normalToken  int32 = 1
	unknownToken int32 = 2
	controlToken int32 = 3
	markerToken  int32 = 4
	byteToken    int32 = 6
)

// The dimensions of the model's state.
const (
	constantDim = iota // 1 for every token
	weightDim          // how strongly attention is drawn to this token
	offerDim           // this token offers tools
	callDim            // attention came to rest on an offer
	chainDim           // this and the rest: which token of a reply this is
	width       = 32
)

// tinyModel returns a one-layer llama in GGUF. Its attention finds <tool_response> in the prompt or, failing that,
// <tools>, and so picks the first token of the reply. Each token of a reply then picks the next.
func tinyModel() []byte {
	var texts []string
	var kinds []int32
	token := func(text string, kind int32) int {
		texts, kinds = append(texts, strings.ReplaceAll(text, " ", "▁")), append(kinds, kind)
		return len(texts) - 1
	}
	unknown, begin, end := token("<unk>", unknownToken), token("<|im_start|>", controlToken), token("<|im_end|>", controlToken)
	for b := range 256 {
		token(fmt.Sprintf("<0x%02X>", b), byteToken)
	}
	token(" ", normalToken)
	offer, result := token("<tools>", markerToken), token("<tool_response>", markerToken)
	call := []int{
		token("<tool_call>", markerToken), token("\n"+`{"name": "Read", "arguments": `, normalToken),
		token(`{"file_path": `, normalToken), token(`"`+LlamaFile+`"}}`+"\n", normalToken), token("</tool_call>", markerToken), end,
	}
	var answer []int
	for _, word := range strings.SplitAfter(LlamaAnswer, " ") {
		answer = append(answer, token(word, normalToken))
	}
	answer = append(answer, end)

	embed, output := newMatrix(len(texts)), newMatrix(len(texts))
	for i := range embed {
		embed[i][constantDim] = 1
	}
	embed[offer][weightDim], embed[offer][offerDim], embed[result][weightDim] = 1, 1, 4
	output[answer[0]][constantDim], output[call[0]][callDim] = 20, 60
	dim := chainDim
	for _, reply := range [][]int{call, answer} {
		for i, next := range reply[1:] {
			embed[reply[i]][dim], output[next][dim] = 1, 120
			dim++
		}
	}
	// The last dimension of a head is the one that position hardly rotates.
	query, key, value, mix, zero := newMatrix(width), newMatrix(width), newMatrix(width), newMatrix(width), newMatrix(width)
	query[width-1][constantDim], key[width-1][weightDim] = 4, 4
	value[0][offerDim], mix[callDim][0] = 1, 0.3
	ones := newMatrix(1)
	for i := range width {
		ones[0][i] = 1
	}

	var g gguf
	g.text("general.architecture", "llama")
	g.number("llama.context_length", 65536)
	g.number("llama.embedding_length", width)
	g.number("llama.feed_forward_length", width)
	g.number("llama.block_count", 1)
	g.number("llama.attention.head_count", 1)
	g.float("llama.attention.layer_norm_rms_epsilon", 1e-5)
	g.float("llama.rope.freq_base", 1e9)
	g.text("tokenizer.chat_template", llamaTemplate)
	g.text("tokenizer.ggml.model", "llama")
	g.vocabulary(texts, kinds)
	g.number("tokenizer.ggml.unknown_token_id", unknown)
	g.number("tokenizer.ggml.bos_token_id", begin)
	g.number("tokenizer.ggml.eos_token_id", end)
	g.off("tokenizer.ggml.add_bos_token")
	g.off("tokenizer.ggml.add_space_prefix")
	g.tensors(embed, "token_embd")
	g.tensors(output, "output")
	g.tensors(query, "blk.0.attn_q")
	g.tensors(key, "blk.0.attn_k")
	g.tensors(value, "blk.0.attn_v")
	g.tensors(mix, "blk.0.attn_output")
	g.tensors(zero, "blk.0.ffn_gate", "blk.0.ffn_up", "blk.0.ffn_down")
	g.tensors(ones, "output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")
	return g.file()
}

type matrix [][width]float32

func newMatrix(rows int) matrix { return make(matrix, rows) }
