#include "tests/backends/samples.h"

#include <sstream>

#include "absl/strings/str_replace.h"
#include "ops/registry.h"

namespace shapeproof {
namespace {

// OPERATORS | INPUTS | ATTRIBUTES
//
// An input is a type variable, a shape, and for a constant its values; `-` is one that is left out.
// T, U and V are usually f32; I, J and K i64; M and N i32; Q, R and S u8; B and C bool. A list of
// one ends in a comma. `ms.` is com.microsoft. `outputs` is not an attribute, and nor is `opset` in
// the standard domain.
// `ml.` is ai.onnx.ml. An attribute such as `f32:1,2` is a tensor, and a backslash joins two lines.
constexpr const char* kSamples = R"(
Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Expm1 Floor Gelu | T[2,3] |
HardSigmoid HardSwish Hardmax IsInf IsNaN LeakyRelu Log Log1p LogSoftmax Mish Neg | T[2,3] |
Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softmax Softplus Softsign Sqrt | T[2,3] |
Swish Tan Tanh ThresholdedRelu ms.Gelu ms.QuickGelu LpNormalization LogCumSumExp | T[2,3] |
Identity Shape Size Flatten Squeeze Transpose NonZero ArgMax ArgMin Trilu | T[2,3] |
Erf | T[2,3] | opset=9
Not | B[2,3] |
BitwiseNot | I[2,3] |
Add Sub Mul Div Equal Greater GreaterOrEqual Less LessOrEqual PRelu | T[2,3] T[3] |
Max Min Mean Sum | T[2,3] T[3] T[2,1] |
Mod | T[2,3] T[3] | fmod=1
Pow | T[2,3] U[3] |
And Or Xor | B[2,3] B[3] |
BitwiseAnd BitwiseOr BitwiseXor Mod | I[2,3] I[3] |
BitShift | I[2,3] I[3] | direction=LEFT
SwiGLU GeGLU | T[2,3] T[2,3] |
ms.BiasGelu ms.FastGelu | T[2,3] T[3] |
ms.BiasSplitGelu | T[2,3,4] T[4] |
Where | B[2,3] T[3] T[2,1] |
Clip | T[2,3] T[] T[]=2 |
Cast BitCast | T[3,5] | to=U
CastLike | T[3,5] U[1] |
Dropout | T[2,3] U[]=0.5 B[]=0 | outputs=2
Reshape | T[2,3] I[2]=3,-1 |
Unsqueeze | T[2,3] I[1]=0 |
Expand | T[1,3] I[2]=2,1 |
Tile | T[2,3] I[2]=2,3 |
Concat | T[2,3] T[4,3] | axis=0
Split | T[2,3] I[2]=1,2 | axis=1 outputs=2
Slice | T[2,3] I[1]=-1 I[1]=-9 I[1]=1 I[1]=-1 |
Pad | T[2,3] I[2]=2,-1 T[] J[1]=1 |
Pad | T[2,3] I[4]=1,2,1,0 | mode=reflect
Pad | T[2,3] | pads=1,0,0,1 value=2.0 opset=10
CenterCropPad | T[2,3] I[2]=5,2 |
DepthToSpace SpaceToDepth | T[3,4,2,6] | blocksize=2
ReverseSequence | T[3,2] I[2]=3,0 |
ConstantOfShape | I[2]=2,3 |
Range | T[]=1 T[]=7 T[]=2 |
OneHot | I[2,3] J[]=3 T[2] |
EyeLike | T[2,3] | dtype=U k=1
Gather | T[2,3] I[4]=1,-2 |
GatherElements | T[2,3] I[4,3]=1,-2 |
GatherND | T[2,3] I[4,1]=1,-2 |
Scatter | T[2,3] I[4,3]=1,-2 T[4,3] | opset=9
ScatterElements | T[2,3] I[4,3]=1,-2 T[4,3] |
ScatterElements | T[2,3] I[4,3]=1,-2 T[4,3] | reduction=add
ScatterND | T[2,3] I[4,1]=1,-2 T[4,3] | reduction=max
ScatterND | T[2,3] I[4,1]=1,-2 T[4,3] | reduction=mean
TensorScatter | T[2,4,5] T[2,3,5] I[2]=3,9 | mode=circular
ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 | T[2,3] I[1]=1 |
ReduceSumSquare ReduceLogSum ReduceLogSumExp | T[2,3] I[1]=1 |
ReduceLogSum ReduceLogSumExp | T[2,3] | opset=13
CumSum CumProd | T[2,3] I[]=1 |
TopK | T[2,3] I[1]=2 | outputs=2
Compress | T[2,3] B[4] | axis=1
Unique | T[2,3] | outputs=4
Unique | T[4,3] | outputs=4 axis=0 sorted=0
NonMaxSuppression | T[2,5,4] T[2,3,5] I[]=2 U[]=0.5 V[] |
MatMul | T[2,3,4] T[4,5] |
Einsum | T[2,3,4] T[4,5] | equation=bij,jk
Gemm | T[3,4] T[4,5] T[5] |
ms.FusedMatMul | T[2,4,3] T[5,4] | transA=1 transB=1
GroupedMatMul | T[3,4] T[2,4,5] I[3,6]=0,1 T[2,5] |
Det | T[2,3,3] |
Conv | T[2,3,4,5] T[6,3,2,2] T[6] |
ConvTranspose | T[2,3,4,5] T[3,6,2,2] T[6] |
DeformConv | T[2,3,4,5] T[6,3,1,1] T[2,2,4,5] T[6] T[2,1,4,5] |
Col2Im | T[3,8,4] I[2]=3,3 I[2]=2,2 |
MaxPool AveragePool LpPool | T[2,3,4,5] | kernel_shape=2,2 pads=1,0,0,1
GlobalAveragePool GlobalMaxPool GlobalLpPool MeanVarianceNormalization | T[2,3,4,5] |
MaxUnpool | T[2,3,4] I[2,3,4]=0,5 | kernel_shape=2,
MaxRoiPool | T[2,3,4,6] T[7,5]=1,0,1,9,2 | pooled_shape=2,2
RoiAlign | T[2,3,5,6] T[7,4] I[7]=0,1 | output_width=2
GridSample | T[6,3,4,5] U[6,7,4,2] | mode=cubic padding_mode=reflection
GridSample | T[6,2,4,5,2] U[6,7,4,1,3] | padding_mode=border
AffineGrid | T[4,2,3] I[4]=4,1,2,3 |
Resize | T[2,3,4,5] - U[4]=1,1,2,0.5 |
Resize | T[2,3] U[4] - I[2]=5,2 | mode=cubic antialias=1 coordinate_transformation_mode=tf_crop_and_resize
Resize | T[2,3] U[4] - I[2]=5,2 | coordinate_transformation_mode=tf_crop_and_resize
Upsample | T[2,3] U[2]=2,1.5 | mode=linear opset=9
LRN | T[2,3,4,5] | size=3
BatchNormalization | T[2,3,4] U[3] U[3] V[3] V[3] |
BatchNormalization | T[2,3,4] U[3] U[3] V[3] V[3] | training_mode=1 outputs=3
InstanceNormalization | T[2,3,4] T[3] T[3] |
GroupNormalization | T[3,4,5] T[4] T[4] | num_groups=2
LayerNormalization | T[2,3] T[3] T[3] | stash_type=U outputs=3
LayerNormalization | T[2,3] U[3] U[3] | opset=13
RMSNormalization | T[2,3] U[3] |
SimplifiedLayerNormalization | T[2,3] U[3] | outputs=2
ms.SkipLayerNormalization | T[2,3,4] T[3,4] T[4] T[4] T[4] | outputs=4
ms.SkipSimplifiedLayerNormalization | T[2,3,4] T[3,4] T[4] |
ms.EmbedLayerNormalization | M[2,3] M[2,3] T[5,4] T[5,4] T[5,4] T[4] T[4] M[2,3] | outputs=3
NegativeLogLikelihoodLoss | T[2,3,4] I[2,4]=0,2,7 T[3] | ignore_index=7
SoftmaxCrossEntropyLoss | T[2,3,4] I[2,4]=0,2 | outputs=2
RNN | T[3,2,5] T[1,4,5] T[1,4,4] T[1,8] M[2]=0,2 T[1,2,4] | hidden_size=4 outputs=2
GRU | T[4,2,5] T[1,3,5] T[1,3,1] T[1,6] | hidden_size=1 direction=reverse outputs=2
LSTM | T[3,6,5] T[2,4,5] T[2,4,1] | hidden_size=1 direction=bidirectional outputs=3
Attention | T[2,4,3,5] T[2,2,6,5] U[2,2,6,7] V[3,8] T[2,2,9,5] U[2,2,9,7] | is_causal=1 outputs=4
RotaryEmbedding | T[5,3,6,4] T[7,2] T[7,2] I[5,6] |
LinearAttention | T[5,3,8] T[5,3,4] T[5,3,6] U[5,2,2,3] T[5,3,2]=-1 T[5,3,1]=0.125 | q_num_heads=4 kv_num_heads=2 update_rule=gated_delta outputs=3
CausalConvWithState | T[5,4,6] T[4,1,3] T[4] T[5,4,2] | activation=silu outputs=2
ms.Attention | T[3,5,7] T[7,12] T[12] M[3] T[2,3,2,6,2] | num_heads=2 outputs=2
ms.MultiHeadAttention | T[3,5,4] T[3,7,4] T[3,7,4] T[12] M[3] - T[3,2,6,2] T[3,2,6,2] | num_heads=2 outputs=4
ms.GroupQueryAttention | T[3,1,64] - - T[3,1,5,16] T[3,1,5,16] M[3] N[]=6 T[7,8] T[7,8] | num_heads=2 kv_num_heads=1 do_rotary=1 qk_output=2 outputs=4
ms.RotaryEmbedding | T[3,5,8] I[1] T[9,2] T[9,2] |
QuantizeLinear | T[3,5] U[5] Q[5] |
DequantizeLinear | Q[3,5] T[3,3] Q[3,3] | block_size=2 output_dtype=U
DynamicQuantizeLinear | T[2,3] | outputs=3
DequantizePacked | Q[18] | format=gguf:q4_0 shape=32, output_dtype=T
MatMulInteger | Q[2,3,4] R[4,5] Q[] R[5] |
QLinearMatMul | Q[3,4] T[] Q[] R[2,4,5] T[2,1,5] R[2,1,5] T[] S[] |
ConvInteger | Q[2,3,4] R[5,3,2] Q[] R[] | pads=1,1
QLinearConv | Q[2,3,4] T[] Q[] R[5,3,2] T[5] R[5] T[] S[] M[5] |
ms.MatMulNBits | T[4,20] Q[3,2,8] T[6] R[3] - T[3] | K=20 N=3 block_size=16
ms.QuantizeLinear | T[3,5] T[5] Q[5] |
ms.DequantizeLinear | Q[3,5] T[3] Q[3] | axis=0
ms.QLinearAdd ms.QLinearMul | Q[2,3] T[]=0.7 Q[] Q[3] T[]=0.3 Q[] T[]=0.11 Q[] |
ms.QLinearWhere | B[2,3] Q[3] T[] Q[] Q[2,1] T[] Q[] T[] Q[] |
ms.QLinearConcat | T[]=0.11 Q[] Q[2,3] T[]=0.7 Q[] Q[2,4] T[]=0.3 Q[] | axis=-1
ms.QLinearSigmoid ms.QLinearLeakyRelu | Q[2,3] T[]=0.7 Q[] T[]=0.011 Q[] |
ms.QLinearSoftmax | Q[2,3,4] T[]=0.7 Q[] T[]=0.0078125 Q[]=0 | opset=13 axis=1
ms.QLinearSoftmax | Q[2,3,4] T[]=0.7 Q[] T[]=0.0078125 Q[]=0 | opset=11 axis=1
ms.QLinearAveragePool | Q[2,3,4,5] T[]=0.7 Q[] T[]=0.11 Q[] | kernel_shape=2,2 pads=1,0,0,1
ms.QLinearAveragePool | Q[2,5,3] T[]=0.7 Q[] T[]=0.11 Q[] | kernel_shape=2, strides=2, ceil_mode=1 count_include_pad=1 channels_last=1
ms.QLinearGlobalAveragePool | Q[2,3,4,5] T[]=0.7 Q[] T[]=0.11 Q[] |
ms.QLinearGlobalAveragePool | Q[2,3,4,5] T[]=0.7 Q[] T[]=0.11 Q[] | channels_last=1
ms.NhwcMaxPool | Q[2,4,5,3] | kernel_shape=2,2 pads=1,0,0,1 strides=1,2
ms.QLinearConv | Q[2,4,6] T[] Q[] R[8,3,2] T[8] R[] T[] S[] M[8] | channels_last=1 group=2
ms.QGemm | Q[3,4] T[] Q[] R[5,4] T[5] R[5] M[5] T[] S[] | transB=1
ms.QGemm | Q[4,3] T[] Q[] R[4,5] T[] R[] M[3,1] | transA=1 alpha=0.5
ms.DynamicQuantizeMatMul | T[2,3,4] Q[4,5] T[5] Q[5] T[5] |
ms.MatMulIntegerToFloat | Q[2,3,4] R[4,5] T[5] T[] Q[] R[5] T[5] |
ms.MatMulIntegerToFloat | Q[2,3,4] R[2,4,5] T[3,1] T[2,1,5] |
ms.QAttention | Q[3,5,7] R[7,12] T[12] T[]=0.125 T[12]=0.25,0.125 M[3] Q[] R[12] T[2,3,2,6,2] | num_heads=2 outputs=2
ms.QEmbedLayerNormalization | M[2,3] M[2,3] Q[5,4] Q[5,4] Q[5,4] Q[4] Q[4] M[2,3] T[] T[] T[] T[] T[] Q[] Q[] Q[] Q[] Q[] | outputs=2
ms.DynamicQuantizeLSTM | T[3,6,5] Q[2,5,4] Q[2,1,4] T[2,8] - - - - T[2]=0.125,0.25 Q[2] T[2]=0.25 Q[2] | hidden_size=1 direction=bidirectional outputs=3
ms.DynamicQuantizeLSTM | T[3,6,5] Q[1,5,8] Q[1,2,8] - - T[1,6,2] - - T[1,8]=0.125,0.25 Q[1,8]=1 T[1,8]=0.25 Q[1,8]=0 | hidden_size=2
ms.MatMulBnb4 | T[4,20] Q[30] T[4] | K=20 N=3 block_size=16 quant_type=1
ms.GatherBlockQuantized | Q[5,16] I[2,3]=1,-2 T[5,2] Q[5,1] | block_size=16
ms.GatherBlockQuantized | Q[5,3] I[4]=1,-2 T[5,1] | block_size=16
ms.FusedConv | T[2,3,4,5] T[6,3,1,1] T[6] T[2,6,4,5] | activation=Relu
ms.FusedGemm | T[3,4] T[4,5] T[5] | activation=LeakyRelu activation_alpha=0.5
Pack | Q[2,5] | bits=3 output_type=R
Unpack | Q[3,1] I[]=2 | bits=3
DFT | T[3,6,2] I[]=10 J[]=1 |
STFT | T[2,9,1] I[]=2 T[4] I[]=4 |
HannWindow HammingWindow BlackmanWindow | I[]=5 | output_datatype=T
MelWeightMatrix | I[]=3 I[]=16 I[]=8000 T[]=0 T[]=4000 | output_datatype=U
TfIdfVectorizer | I[2,5] | mode=TF min_gram_length=1 max_gram_length=2 max_skip_count=1 ngram_counts=0,1 ngram_indexes=1,0 pool_int64s=1,2,3
RandomNormal RandomUniform | | shape=2,3 dtype=T seed=1.0
RandomNormalLike RandomUniformLike Bernoulli | T[2,3] | dtype=U seed=1.0
Multinomial | T[2,3] | dtype=I seed=1.0
ml.ArrayFeatureExtractor | T[2,3] I[2]=2,0 |
ml.Binarizer | T[2,3] | threshold=1.5
ml.FeatureVectorizer | T[2,3] T[2,1] | inputdimensions=3,1
ml.Imputer | T[2,3] | imputed_value_floats=7.0,8.0,9.0 replaced_value_float=1.0
ml.Imputer | I[2,3] | imputed_value_int64s=7, replaced_value_int64=1
ml.Normalizer | T[2,3] | norm=L1
ml.Scaler | T[2,3] | offset=0.5,1.0,-1.0 scale=2.0,0.5,1.0
ml.LabelEncoder | I[2,3] | keys_int64s=1,2,0 values_int64s=2,0,1 default_int64=5
ml.LabelEncoder | T[2,3] | keys_floats=1.0,0.5 values_tensor=f32:4,2 default_tensor=f32:3
ml.OneHotEncoder | I[2,3] | cats_int64s=3,1,2,0 zeros=0
ml.OneHotEncoder | I[2,3] | cats_int64s=3,1,2,-2,0,7 zeros=0
ml.OneHotEncoder | T[2,3] | cats_int64s=2,0
ml.LinearClassifier | T[2,3] | coefficients=1.0,-2.0,0.5,0.25,1.0,-1.0 intercepts=0.5,0.0625 \
  classlabels_ints=1,2 post_transform=SOFTMAX outputs=2
ml.LinearRegressor | T[2,3] | coefficients=1.0,-2.0,0.5,0.25,1.0,-1.0 intercepts=0.5,2.0 targets=2
ml.SVMClassifier | T[3,2] | classlabels_ints=0,2,1 vectors_per_class=1,1,1 rho=0.1,-0.3,0.2 \
  support_vectors=1.0,2.0,-1.0,0.5,3.0,0.0 coefficients=1.0,-0.5,0.25,0.5,1.0,-1.0 \
  kernel_type=RBF kernel_params=0.25,0.0,3.0 outputs=2
ml.SVMRegressor | T[3,2] | n_supports=2 support_vectors=1.0,2.0,-1.0,0.5 coefficients=1.0,-0.5 \
  rho=0.5, kernel_type=POLY kernel_params=0.5,1.0,2.0
ml.TreeEnsembleClassifier | T[2,3] | nodes_treeids=0,0,0 nodes_nodeids=0,1,2 nodes_featureids=1,0,0 \
  nodes_modes=BRANCH_LEQ,LEAF,LEAF nodes_values=1.0,0.0,0.0 nodes_truenodeids=1,0,0 \
  nodes_falsenodeids=2,0,0 class_treeids=0,0 class_nodeids=1,2 class_ids=0,0 \
  class_weights=0.25,0.75 classlabels_int64s=1,2 outputs=2 opset=4
ml.TreeEnsembleRegressor | T[2,3] | nodes_treeids=0,0,0 nodes_nodeids=0,1,2 nodes_featureids=2,0,0 \
  nodes_modes=BRANCH_GT,LEAF,LEAF nodes_values=1.0,0.0,0.0 nodes_truenodeids=1,0,0 \
  nodes_falsenodeids=2,0,0 target_treeids=0,0 target_nodeids=1,2 target_ids=0,1 \
  target_weights=3.0,-1.0 n_targets=2 opset=4
ml.TreeEnsemble | T[2,3] | tree_roots=0, nodes_featureids=1,0 nodes_modes=u8:0,6 \
  nodes_splits=f32:1,0 membership_values=f32:1,2,nan nodes_truenodeids=0,1 nodes_trueleafs=1,1 \
  nodes_falsenodeids=1,2 nodes_falseleafs=0,1 leaf_targetids=0,1,0 leaf_weights=f32:2,3,4 n_targets=2
)";

std::vector<std::string> Split(const std::string& text, char separator) {
  std::istringstream stream(text);
  std::vector<std::string> parts;
  for (std::string part; std::getline(stream, part, separator);) {
    if (!part.empty()) parts.push_back(part);
  }
  return parts;
}

template <typename T>
std::vector<T> Numbers(const std::string& text) {
  std::vector<T> numbers;
  for (const std::string& part : Split(text, ','))
    numbers.push_back(static_cast<T>(std::stod(part)));
  return numbers;
}

template <typename T>
StoredTensor ListTensor(DType dtype, const std::string& text) {
  const auto numbers = std::make_shared<std::vector<T>>(Numbers<T>(text));
  return StoredTensor::Of({dtype, {std::ssize(*numbers)}, {numbers, numbers->data()}});
}

char Declare(Sample& sample, char variable) {
  sample.usual[variable] = variable >= 'T'   ? DType::kF32
                           : variable >= 'Q' ? DType::kU8
                           : variable >= 'M' ? DType::kI32
                           : variable >= 'I' ? DType::kI64
                                             : DType::kBool;
  return variable;
}

void AddInput(Sample& sample, const std::string& word) {
  SampleInput& input = sample.inputs.emplace_back();
  if (word == "-") return;
  const size_t close = word.find(']');
  input.variable = Declare(sample, word[0]);
  input.shape = Numbers<int64_t>(word.substr(2, close - 2));
  if (close + 1 < word.size()) input.values = Numbers<double>(word.substr(close + 2));
}

void AddAttribute(Sample& sample, const std::string& name, const std::string& value) {
  const bool is_list = value.find(',') != std::string::npos;
  if (name == "outputs" || (name == "opset" && sample.domain != "com.microsoft")) {
    (name == "outputs" ? sample.outputs : sample.opset) = std::stoi(value);
  } else if (value.size() == 1 && std::isupper(value[0]) != 0) {
    sample.dtype_attributes[name] = Declare(sample, value[0]);
  } else if (value.starts_with("u8:") || value.starts_with("f32:")) {
    const std::string numbers = value.substr(value.find(':') + 1);
    sample.attributes[name] = value.starts_with("u8") ? ListTensor<uint8_t>(DType::kU8, numbers)
                                                      : ListTensor<float>(DType::kF32, numbers);
  } else if (std::isalpha(value[0]) != 0) {
    sample.attributes[name] =
        name.ends_with("modes") ? Attribute(Split(value, ',')) : Attribute(value);
  } else if (is_list && value.find('.') != std::string::npos) {
    sample.attributes[name] = Numbers<float>(value);
  } else if (is_list) {
    sample.attributes[name] = Numbers<int64_t>(value);
  } else if (value.find('.') != std::string::npos) {
    sample.attributes[name] = std::stof(value);
  } else {
    sample.attributes[name] = int64_t{std::stoi(value)};
  }
}

}  // namespace

std::vector<Sample> AllSamples() {
  std::vector<Sample> samples;
  for (const std::string& line : Split(absl::StrReplaceAll(kSamples, {{"\\\n", ""}}), '\n')) {
    const std::vector<std::string> columns = Split(line + " ", '|');
    for (const std::string& name : Split(columns[0], ' ')) {
      const std::string domain = name.starts_with("ms.")   ? "com.microsoft"
                                 : name.starts_with("ml.") ? kMlDomain
                                                           : "";
      Sample sample = {
          domain, name.substr(domain.empty() ? 0 : 3), NewestOpset(domain), {}, {}, {}, 1, {}};
      for (const std::string& word : Split(columns[1], ' ')) AddInput(sample, word);
      for (const std::string& word : Split(columns[2], ' ')) {
        AddAttribute(sample, Split(word, '=')[0], Split(word, '=')[1]);
      }
      samples.push_back(sample);
    }
  }
  return samples;
}

}  // namespace shapeproof
