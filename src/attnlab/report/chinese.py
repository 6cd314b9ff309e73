"""The aggregator's words (analysis/tables/wording.py) in Chinese."""

INTERVAL = "测试集{metric}之差为 {difference}（{confidence} 置信区间为 {low} 至 {high}，校正后 p 值 {p}）。"

CHINESE = {
    # Titles
    "title.sweep": "{corpus} 上 {keys} 的对比",
    "title.study": "{corpus} 上的 {study} 实验",
    "title.singles": "{corpus} 上 {keys} 的对比（单独启动的运行）",
    "title.code": "{corpus} 上不同代码版本的对比",
    "title.leaderboard": "{corpus} 上的排名（{task}）",
    "title.seeds": "{corpus} 上的结果",
    "synthetic": "{corpus}（合成数据）",
    "subset": "{corpus}（子集）",
    # Verdicts and statuses
    "verdict.better": "更优",
    "verdict.worse": "更差",
    "verdict.equivalent": "等效",
    "verdict.sees the future": "看到了未来",
    "verdict.unclear": "尚无定论",
    "verdict.too few seeds": "种子不足",
    "verdict.diverged": "发散（{k}/{n}）",
    "verdict.baseline": "基线",
    "verdict.same as baseline": "与基线相同",
    "verdict.not comparable": "不可比",
    "verdict.no baseline": "无基线",
    "status.diverged": "{count} 次发散",
    "status.failed": "{count} 次失败",
    "status.interrupted": "{count} 次中断",
    "status.damaged": "{count} 次记录损坏",
    "status.running": "{count} 次未完成",
    "status.not started": "{count} 次未开始",
    # Findings
    "finding.winner": "{among}{variant} 在验证集上表现最好，其测试集{metric}为 {score}（n = {n}）。",
    "finding.tied": "{among}{variant} 在验证集上并列最好。",
    "finding.among stable": "在从未发散的变体中，",
    "finding.ahead but diverged": "就已完成的运行而言，{variant} 在验证集上不逊于 {winner}，但它的其他运行发散了。",
    "finding.score": "{variant} 的测试集{metric}为 {score}（n = {n}）。",
    "finding.nothing": "尚无已完成的运行给出{metric}。",
    "finding.better": "{variant} 优于 {baseline}：" + INTERVAL,
    "finding.worse": "{variant} 劣于 {baseline}：" + INTERVAL,
    "finding.unclear": "尚不能确定 {variant} 与 {baseline} 是否有差异：" + INTERVAL,
    "finding.equivalent": "{variant} 与 {baseline} 等效（等效界值为 {margin}）："
    "测试集{metric}之差为 {difference}（{confidence} 置信区间为 {low} 至 {high}）。",
    "finding.always better": "{variant} 优于 {baseline}：每个种子上的测试集{metric}之差均为 {difference}。",
    "finding.always worse": "{variant} 劣于 {baseline}：每个种子上的测试集{metric}之差均为 {difference}。",
    "finding.always equivalent": "{variant} 与 {baseline} 等效（等效界值为 {margin}）："
    "每个种子上的测试集{metric}之差均为 {difference}。",
    "finding.rules out both": "该区间排除了超过 {gain} 的提升和超过 {loss} 的退步。",
    "finding.rules out no gain": "该区间排除了超过 {loss} 的退步，且未显示任何提升。",
    "finding.rules out no loss": "该区间排除了超过 {gain} 的提升，且未显示任何退步。",
    "finding.seeds": "此结论基于 {n} 个种子。",
    "finding.adjusted": "所用配置为 {settings}。",
    "finding.larger": "其参数量多 {share}。",
    "finding.smaller": "其参数量少 {share}。",
    "finding.size": "其参数量为 {ours}，基线为 {theirs}。",
    "finding.and": "{first}{second}",
    "finding.sees the future": "警告：{variant} 看到了未来，即输出依赖于后面的词元，因此得分无效，不参与评优。",
    "finding.mid-round": "{variant} 本轮的种子尚未全部完成，暂不与 {baseline} 作判定；"
    "目前测试集{metric}之差为 {difference}。",
    "finding.constant": "{variant} 与 {baseline} 的{metric}之差在每个种子上都是 {difference}，符号检验还需要更多种子。",
    "finding.untested": "{variant} 与 {baseline} 的{metric}之差为 {difference}，因无法估计随机波动而不作检验。",
    "finding.too few seeds": "{variant} 的种子数不足，暂不判定：比较双方各需三次已完成的运行。",
    "finding.diverged": "{variant} 在 {n} 次运行中有 {k} 次发散，不参与评优。",
    "finding.same as baseline": "{variant} 与 {baseline} 配置相同，共用同一组运行，故不作检验。",
    "finding.not comparable": "{variant} 与 {baseline} 的评测方式不同，故不作比较。",
    "finding.no baseline": "{variant} 没有代码及其余配置均相同的基线。",
    "advice.auto": "自动增加种子，直到每一行都有定论：",
    "advice.go on": "部分运行尚未完成。继续运行：",
    "advice.more rounds": "继续运行，至多 {seeds} 个种子：",
    "advice.unclear": "增加到十个种子：",
    "advice.too few seeds": "增加到三个种子：",
    "advice.replace diverged": "得出结论需要基线有三次完成的运行。替换发散的种子：",
    "advice.other baseline": "基线在每个种子上都发散了。要与另一个变体比较，请在汇总时加上 --baseline {option}。",
    "advice.tune": "为每一行单独选择学习率：",
    "advice.trains again": "因此下面的命令不会复用已完成的 {count} 次运行，而是重新训练每个种子。",
    "code changed": "训练之后，attnlab 的代码已有改动。",
    "code changed since": "训练时的提交为 {commit}，此后 attnlab 的代码已有改动。",
    "advice.code": "命令只能为当前版本的代码增加种子。要为其他版本增加种子，请先恢复该版本的代码，再执行同一命令。",
    "advice.restore": "只有旧版本代码的运行需要更多种子：{variants}。请先恢复该版本的代码，再以 seed={seeds} 训练。",
    "advice.list seeds": "seed=auto 不会为比较代码版本而增加种子。如需比较，请在每个版本下各以 seed={seeds} 运行一次；"
    "结果将出现在新的对比中。",
    # Notes under a table
    "note.spread": "表中为 n 个随机种子的均值 ± 样本标准差，{direction}。",
    "note.test": "差值在测试集上计算，采用 Welch t 检验；p 值在本表内经 Holm 校正，显著性水平为 {alpha}；"
    "置信区间未经校正。判定只针对本测试集上由随机种子引起的波动，不能推及其他数据。",
    "note.added seeds": "{variants} 在看过结果后追加了种子，其显著性水平为 {alpha}。",
    "note.rounds": "种子分轮增加，各轮结束时的种子数为 {seeds}，一行有定论后即停止。差值在测试集上计算，"
    "对该行与基线共有的种子作配对 t 检验（故差值未必等于两个均值之差），最优的一行也按验证集上的配对差值选出；"
    "p 值在本表内经 Holm 校正，各轮的显著性水平依次为 {levels}。"
    "区间的置信度取决于该行最后一轮的显著性水平，例如 0.01 对应 98%。"
    "判定只针对本测试集上由随机种子引起的波动，不能推及其他数据。",
    "note.margin": "若整个区间与基线的{metric}相差都在 {margin} 以内，则判为等效。",
    "note.learnt nothing": "警告：这些分数本身就小于等效界值，“等效”只说明两个模型都还没有学会任务，请延长训练。",
    "note.no margin": "{metric} 没有默认的等效界值，因此不作等效判定；可用 sweep.margin 指定。",
    "note.relative": "困惑度在对数尺度上检验，其差值以相对于基线的百分比表示。",
    "note.constant": "{variants} 在每个种子上的差值都相同，故以符号检验代替 t 检验。",
    "note.other rounds": "种子数是按另一指标、基线或另一组行确定的，部分行的种子可能不足以得出定论。",
    "note.bootstrap": "“测试集噪声”是对测试样本作配对自助法得到的 95% 区间，不含种子间的波动，因此不构成判定。",
    "note.tuned": "每一行的 {key} 均在逐次加倍或减半的取值中按验证集单独选出；调参运行使用种子 {seed}，不计入 n。",
    "note.tuning edge": "警告：{variants} 的最优 {key} 并非两侧都有更差的取值，可能还有更好的取值。"
    "调参至多尝试 {most} 个取值，可为 {key} 另设起始值。",
    "note.tuning diverged": "警告：{variants} 在 {key} 的所有取值下均发散，故保留起始值。",
    "note.tuning failed": "{variants} 有一次调参运行失败。",
    "note.tuning waiting": "{variants} 的调参尚未完成。",
    "note.tuning skipped": "{variants} 未调整 {key}：该项不适用、已由变体固定，或不是正数。",
    "note.matched parameters": "各行的宽度经过调整，参数量与基线相差不超过 2%。",
    "note.matched flops": "各行的宽度经过调整，前向计算量与基线相差不超过 2%。",
    "note.unmatched": "警告：{variants} 在任何宽度下都无法与基线的规模匹配，故未作调整。",
    "note.sizes": "{variants} 的参数量与基线相差超过 5%；sweep.match=parameters 可在同等规模下比较。",
    "note.shared rate": "学习率没有逐行调整，未必适合每一行；加上 sweep.tune=optimizer.lr 可为每一行单独选择。",
    "note.chosen edge": "警告：{variants} 的最优 {key} 是所试取值中的最小值或最大值，更好的取值可能在此范围之外。",
    "note.check future": "警告：{variants} 以 model.check=false 运行。自检结果：{text}",
    "note.check cache": "{variants} 解码时未使用缓存。自检结果：{text}",
    "note.check warnings": "自检对 {variants} 提出警告：{text}",
    "note.edited": "{variants} 的插件经过修改。本表采用最近一次运行命令时的版本，其余版本见代码版本的对比。",
    "note.within": "每一行与 {keys} 取值相同的基线比较。",
    "note.ranked": "评测方式相同的运行按验证集得分排序（测试数据共 {test} 条），名次不代表差异显著。",
    "note.vocabulary": "这些运行共用同一词表：{tokenizer}，共 {size} 个词元。",
    "note.vocabularies": "这些运行使用了 {count} 种不同的词表；"
    "损失及其曲线、困惑度、词元准确率和每秒词元数只能在同一词表下比较。",
    "note.usual": "除名称中另有注明外，各变体的配置均为 {settings}。",
    "note.chosen": "各变体的 {key} 均取验证集上的最优值。",
    "note.discarded": "{key} 取其他值时未得到分数的运行：{counts}。",
    "note.baseline diverged": "基线 {variant} 出现发散，只统计其已完成的运行。",
    "note.shared training": "仅解码设置不同的运行共用同一次训练，因此它们的训练时间相同。",
    "note.shared": "{variants} 配置相同，共用同一组运行。",
    "note.evaluations": "各行的评测方式（留出文本、任务、损失掩码、大小写、BLEU 签名或词表）不一，仅比较一致者。",
    "note.synthetic": "{corpus} 是合成数据，真实文本上的结果可能不同。",
    "note.subset": "只使用了 {corpus} 的子集：训练数据 {train} 条，测试数据 {test} 条。",
    "note.subset of some": "{total} 次运行中有 {count} 次只使用了 {corpus} 的子集"
    "（训练数据 {train} 条，测试数据 {test} 条）：{variants}。",
    "note.overlap": "至多有 {count} 条测试数据出现在本次运行、其初始模型或教师模型的训练数据中。",
    "note.versions": "这些运行来自 {count} 个代码版本，不同版本分开统计。",
    "note.other code": "代码版本：{versions}。基线还用 {others} 运行过，见代码版本的对比。",
    "note.mixed": "代码版本混用：stale=keep 合并或续训了不同代码版本的运行。",
    "note.machine": "耗时测于 {hardware}，设备 {device}，线程数 {threads}，并发任务数 {jobs}。",
    "note.machines": "另有 {count} 次运行的硬件、线程数或并发数不同，未计入耗时。",
    "note.equal loss": "相同损失取 {loss}，即每次运行都达到过的最低验证损失；所需时间由相邻两次验证插值得到。",
    "note.signature": "评测签名：{signature}",
    "note.published": "文献数值出处：{source} {note}",
    "higher": "数值越高越好",
    "lower": "数值越低越好",
    # Tables
    "table.scores": "主要结果",
    "table.lengths": "各长度下的测试集{metric}（* 表示训练长度）",
    "table.details": "其他指标与开销",
    "table.tuning": "{key} 各取值下的验证集{metric}（* 为选中的取值）",
    "table.changes": "各变体相对基线的改动",
    "table.published": "与文献数值的对照",
    "table.classes": "{variant} 在测试集各类别上的得分（各种子的均值）",
    "table.samples": "输出样例（取各变体的第一个种子）",
    "n": "n",
    "rank": "名次",
    "variant": "变体",
    "verdict": "判定",
    "difference": "差值",
    "settings": "配置",
    "figure": "指标",
    "input": "输入",
    "published": "文献值",
    "ours": "本文",
    "deviation": "偏差",
    "class": "类别",
    "precision": "精确率",
    "recall": "召回率",
    "support": "样本数",
    "f1": "F1",
    "interval": "95% 置信区间",
    "interval in rounds": "置信区间",
    "test-set noise": "测试集噪声",
    "flops": "每个目标的 FLOPs",
    "p": "校正 p 值",
    "other runs": "其他运行",
    "parameters": "参数量",
    "active_parameters": "激活参数量",
    "tokens_per_second": "词元/秒",
    "train_seconds": "训练（秒）",
    "seconds_to_equal_loss": "达到相同损失（秒）",
    "validation": "验证集{metric}",
    "test": "测试集{metric}",
    "best_validation": "最佳验证{metric}",
    "final_validation": "最终验证{metric}",
    # Metrics
    "metric.loss": "损失",
    "metric.perplexity": "困惑度",
    "metric.accuracy": "准确率",
    "metric.bleu": "BLEU",
    "metric.bleu_lowercase": "小写 BLEU",
    "metric.tokenized_bleu": "分词后 BLEU",
    "metric.chrf": "chrF",
    "metric.rouge_1": "ROUGE-1",
    "metric.rouge_2": "ROUGE-2",
    "metric.rouge_l": "ROUGE-L",
    "metric.bits_per_character": "每字符比特数",
    "metric.unknown_rate": "未登录词率",
    "metric.macro_f1": "宏平均 F1",
    "metric.exact_match": "完全匹配率",
    "metric.strict_match": "严格匹配率",
    "metric.token_f1": "词级 F1",
    "metric at length": "{metric}（长度 {length}）",
    "metric at": "{metric}（上下文 {length}）",
    # Plots
    "step": "训练步数",
    "epoch": "训练轮数",
    "diverged": "发散",
    "train_loss": "训练损失",
    "lr": "学习率",
    "grad_norm": "梯度范数",
    "length": "样本长度",
    "training length": "训练长度",
    "context": "上下文长度（词元）",
    "true class": "真实类别",
    "predicted class": "预测类别",
    "predicted class, summed": "预测类别（计数为 {n} 个种子之和）",
    "true class, most errors": "真实类别：{total:,} 类中错误最多的 {n} 类",
    "layer": "第 {number} 层",
    "head": "第 {number} 头",
    "attention.encoder": "编码器自注意力",
    "attention.decoder": "解码器自注意力",
    "attention.cross": "交叉注意力",
    "other variants": "其他变体（{count} 个）",
    "plot.off scale": "{caption}橙色单元格的分数超过最好值的十倍，不计入色标。",
    "plot.comparison": "测试集{metric}：每个点对应一个种子，短线为均值。",
    "plot.differences": "测试集{metric}与基线的配对差值及其置信区间；灰色区域（如有）为等效界值的范围。",
    "plot.curves": "学习曲线：曲线为各种子的均值，阴影为上下一个标准差。",
    "plot.optimization": "学习率与裁剪前的梯度范数。",
    "plot.sensitivity": "测试集{metric}随 {key} 的变化（各种子的均值与标准差）。",
    "plot.heatmap": "各取值组合下测试集{metric}的均值。",
    "plot.cost": "测试集{metric}与参数量、训练时间的关系。",
    "plot.lengths": "测试集{metric}随长度的变化（各种子的均值与标准差）。",
    "plot.logged": "各模块的 {name}，每次运行一条曲线；叉号表示发散的运行的最后一个值。",
    "plot.context": "测试集损失随上下文长度的变化（各种子的均值与标准差）。",
    "plot.bars": "验证集与测试集的{metric}：各种子的均值与标准差。",
    "plot.confusion": "{variant} 在测试集上的混淆矩阵：计数为 {n} 个种子之和，颜色深浅表示行内占比。",
    "plot.attention": "{variant}（种子 {seed}）的{attention}：每行对应一个查询，每列对应一个键。",
}

# What the studies in conf/study/ ask, and their notes on published figures. What a user wrote stays as it is.
STUDIES = {
    "Which of the changes since 2017 help at a small scale, each added alone to the paper's block?": (
        "在原论文的结构上逐一加入 2017 年以来的各项改进，哪些在小规模下有效？"
    ),
    "Which position schemes, attention variants and convolutions learn recall, and keep it on longer inputs?": (
        "哪些位置编码、注意力变体和卷积能学会联想回忆，并在更长的输入上保持效果？"
    ),
    "Does the best learning rate stay the same from width 64 to 512, with and without model.mup_width?": (
        "使用与不使用 model.mup_width 时，宽度从 64 增至 512，最佳学习率是否保持不变？"
    ),
    "Do positional encoding and the number of heads matter?": "位置编码和注意力头数是否影响结果？",
    "How much do the training recipe, relative positions, cheaper attention and the main hyperparameters matter?": (
        "训练方案、相对位置表示、低开销的注意力以及主要超参数各有多大影响？"
    ),
    "What do sparse and linear attention cost in quality?": "稀疏注意力和线性注意力会损失多少效果？",
    "How good can a small Transformer get on Multi30k on a CPU?": (
        "只用 CPU，小型 Transformer 在 Multi30k 上能达到什么水平？"
    ),
    "Which parts of the model and of its recipe are needed?": "模型和训练方案中的哪些部分不可或缺？",
    "Do batches of similar length and cheap dropout masks cost any quality?": (
        "按长度分批和快速 dropout 掩码是否损失效果？"
    ),
    "How soon can 0.8M parameters reach nanoGPT's loss of 1.898 on the last tenth of Tiny Shakespeare?": (
        "80 万参数的模型多快能在 Tiny Shakespeare 的最后十分之一上达到 nanoGPT 的损失 1.898？"
    ),
    "At a fixed width, how many heads are best?": "宽度不变时，多少个注意力头最好？",
    "What does depth buy at an equal number of steps?": "训练步数相同时，增加层数有多大收益？",
    "Trained on 64 tokens, which position schemes still work on longer texts?": (
        "以 64 个词元训练后，哪些位置编码在更长的文本上仍然有效？"
    ),
    "How sensitive is training to the peak learning rate?": "训练对峰值学习率有多敏感？",
    "How do learning rate and batch size affect a small encoder's accuracy?": (
        "学习率和批大小如何影响小型编码器的准确率？"
    ),
    "Do the base and big models reach the paper's BLEU on WMT14 English-German?": (
        "base 和 big 模型能否在 WMT14 英德翻译上达到原论文的 BLEU？"
    ),
    "How much does the position scheme matter?": "位置编码方案的影响有多大？",
    "How does a Transformer compare with an LSTM of the same width and depth, in quality and in speed?": (
        "与宽度、深度相同的 LSTM 相比，Transformer 的效果和速度如何？"
    ),
    "How does quality grow with the number of parameters, at an equal number of steps?": (
        "训练步数相同时，效果如何随参数量增长？"
    ),
    "Do the paper's model variations rank the same way at a small scale?": (
        "原论文中的各种模型变体在小规模下是否保持同样的排序？"
    ),
    "Both scores are BLEU on lower-cased, Moses-tokenised text. They train with Adam and a 10,000-token BPE.": (
        "两个得分都是在转为小写并经 Moses 分词的文本上计算的 BLEU。该文使用 Adam 和 10,000 个词元的 BPE。"
    ),
    "The lab has one seed and its own split, and its vocabulary also saw the test texts. "
    "It does not state its initialisation; ours is PyTorch's default.": (
        "该实验只用一个种子和自己的数据划分，词表也用到了测试文本；其初始化方式未说明，我们采用 PyTorch 的默认方式。"
    ),
    "The paper splits compounds before scoring, which gives 0.7 to 1.5 more than sacreBLEU.": (
        "原论文在评分前拆分复合词，得分比 sacreBLEU 高 0.7 至 1.5。"
    ),
    "The paper trains models four times as wide and twice as deep on WMT14, with Adam for 100,000 steps, and scores "
    "newstest2013 with its own vocabulary and BLEU. Compare the differences between rows, not the levels.": (
        "原论文的模型宽度是这里的四倍、深度是两倍，在 WMT14 上用 Adam 训练 100,000 步，"
        "并以自己的词表和 BLEU 评测 newstest2013。应比较各行之差，而非绝对数值。"
    ),
}
