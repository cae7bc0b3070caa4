#include "kernels/reference.h"

#include <algorithm>
#include <vector>

#include "kernels/attention_node.h"

namespace reame::kernels::reference {
namespace {

std::vector<float> row_of(const ggml_tensor& tensor, std::int64_t row, std::int64_t head) {
    std::vector<float> floats(tensor.ne[0]);
    if (tensor.type == GGML_TYPE_F32) {
        std::copy_n(AttentionNode::at<float>(tensor, row, head, 0), floats.size(), floats.begin());
    } else {
        ggml_get_type_traits(tensor.type)
            ->to_float(AttentionNode::at<void>(tensor, row, head, 0), floats.data(), tensor.ne[0]);
    }
    return floats;
}

double dot(const std::vector<float>& a, const float* b) {
    double sum = 0;
    for (std::size_t i = 0; i < a.size(); ++i) sum += double{a[i]} * b[i];
    return sum;
}

struct Scored {
    int cell;
    double score;
};

std::vector<Scored> score(const AttentionNode& node, int query, int head) {
    std::vector<Scored> scored;
    for (int column = 0; column < node.columns(); ++column) {
        const int cell = node.cell_lists != nullptr ? node.cells_of(query)[column] : column;
        const double bias = node.mask != nullptr ? ggml_fp16_to_fp32(node.mask_of(query)[column]) : 0;
        if (cell < 0 || std::isinf(bias)) continue;
        double value = node.scale * dot(row_of(node.k, cell, head / node.group()), node.query(query, head));
        if (node.softcap != 0) value = node.softcap * std::tanh(value / node.softcap);
        scored.push_back({.cell = cell, .score = value + (node.slope(head) * bias)});
    }
    return scored;
}

void attend_row(const AttentionNode& node, int query, int head) {
    const std::vector<Scored> scored = score(node, query, head);
    double maximum = node.sink(head);
    for (const Scored& each : scored) maximum = std::max(maximum, each.score);

    double total = std::exp(node.sink(head) - maximum);
    for (const Scored& each : scored) total += std::exp(each.score - maximum);

    std::vector<double> sums(node.v.ne[0]);
    for (const Scored& each : scored) {
        const std::vector<float> values = row_of(node.v, each.cell, head / node.group());
        for (std::size_t i = 0; i < sums.size(); ++i)
            sums[i] += std::exp(each.score - maximum) / total * values[i];
    }
    std::ranges::transform(sums, node.output(query, head),
                           [](double sum) { return static_cast<float>(sum); });
}

}  // namespace

void multiply(const ggml_tensor& product) {
    const ggml_tensor& activations = *product.src[1];
    for (std::int64_t row = 0; row < product.ne[0]; ++row) {
        const std::vector<float> weights = row_of(*product.src[0], row, 0);
        for (std::int64_t token = 0; token < ggml_nrows(&product); ++token) {
            static_cast<float*>(product.data)[(token * product.ne[0]) + row] = static_cast<float>(
                dot(weights, static_cast<const float*>(activations.data) + (token * activations.ne[0])));
        }
    }
}

void attend(const ggml_tensor& node) {
    const AttentionNode named(node);
    for (int query = 0; query < named.queries(); ++query) {
        for (int head = 0; head < named.heads(); ++head) attend_row(named, query, head);
    }
}

}  // namespace reame::kernels::reference
