# Writes the R files beside it. Run it in this folder, in a UTF-8 locale. It needs phyloseq,
# SingleCellExperiment, data.table and bit64.
suppressMessages({
  library(phyloseq)
  library(SingleCellExperiment)
})

counts <- matrix(c(5L, 1L, 2L, 0L, 7L, 3L), 3, dimnames = list(c("A", "B", "C"), c("ASV1", "ASV2")))
ranks <- matrix(c("Bacteria", "Bacteria", NA, "Rothia"), 2,
                dimnames = list(c("ASV1", "ASV2"), c("Kingdom", "Genus")))
sequences <- Biostrings::DNAStringSet(c(ASV1 = "ACGT", ASV2 = "GGCA"))
tree <- ape::read.tree(text = "(ASV1:1,ASV2:2);")
samples <- data.frame(
  diet = factor(c(1, NA, 3), levels = c(3, 2, 1)),
  stage = ordered(c("egg", "adult", "egg"), c("egg", "larva", "adult")),
  day = 1:3, bmi = c(22.5, NA, 19), ill = c(TRUE, NA, FALSE),
  subject = as.character(c(7, NA, 1e5)), cage = as.character(c(100000L, NA, 2L)),
  town = c(iconv("Köln", "UTF-8", "latin1"), "NA", NA), note = c("Zoë? a\\b", "", "x y"),
  seen = as.Date(c("2020-03-01", NA, "9999-12-31")),
  born = data.table::as.IDate(c("1969-12-31", NA, "2001-02-03")),
  taken = as.POSIXct(c("2020-03-01 00:30", NA, "2020-07-01 12:00"), tz = "Europe/Berlin"),
  since = as.difftime(c(0, NA, 2.5), units = "weeks"),
  barcode = bit64::as.integer64(c("1000", NA, "9007199254740993")),
  row.names = rownames(counts)
)
samples$frozen <- strptime(c("2020-03-01 08:15", NA, "2020-12-31 00:00"), "%F %R", tz = "UTC")
samples$scaled <- scale(c(1, 2, 3))

ps <- phyloseq(otu_table(counts, taxa_are_rows = FALSE), tax_table(ranks), sample_data(samples),
               sequences, tree)
saveRDS(ps, "phyloseq.rds")
saveRDS(ps, "ascii.rds", ascii = TRUE, compress = "gzip")
saveRDS(ps, "version2.rds", version = 2, compress = "bzip2")
native <- gzfile("native.rds", "wb")
invisible(serialize(ps, native, xdr = FALSE))
close(native)

# What else a session leaves in its workspace, saved before the table.
clutter <- list(
  compiler::cmpfun(function(x, ...) for (i in x) if (i) print(y ~ i)), sum, `if`, 1i, 1:2e9,
  quote(a + b), expression(a), asNamespace("stats"), as.environment("package:stats"),
  lm(bmi ~ day, samples[3:4]), data.table::data.table(a = 1), sort(c(2, 1)),
  Reduce(function(inner, i) list(inner), 1:2000, list())
)
cycle <- new.env()
cycle$self <- cycle
delayedAssign("later", stop("never run"), assign.env = cycle)
suppressWarnings(save(clutter, cycle, counts, ps, file = "workspace.RData", compress = "xz"))
saveRDS(counts, "matrix.rds")
if (getRversion() >= "4.5") saveRDS(counts, "zstd.rds", compress = "zstd")

reads <- t(counts)
about <- DataFrame(samples[setdiff(names(samples), c("frozen", "scaled"))])
about$frozen <- as.POSIXct(samples$frozen)
about$scaled <- samples$scaled
experiment <- function(..., make = SummarizedExperiment, rows = DataFrame(ranks)) {
  make(list(...), rowData = rows, colData = about)
}
se <- experiment(logcounts = log1p(reads), relabundance = prop.table(reads, 2), counts = reads)
saveRDS(se, "experiment.rds")
save(ps, se, file = "two.RData")
saveRDS(experiment(scaled = reads / 3, raw = as.data.frame(reads)), "frame.rds")
saveRDS(experiment(as(reads, "TsparseMatrix")), "triplets.rds")
saveRDS(experiment(counts = DelayedArray::DelayedArray(reads)), "delayed.rds")
saveRDS(experiment(counts = DelayedArray::DelayedArray(reads) * 2), "pending.rds")
logs <- matrix(-(1:60) / 7, 6, dimnames = list(letters[1:6], LETTERS[1:10]))
saveRDS(otu_table(logs, taxa_are_rows = TRUE), "logs.rds")

ranged <- experiment(counts = reads)
rowRanges(ranged) <- GRanges(c(ASV1 = "a:1-4", ASV2 = "b:1-4"), NULL, NULL, DataFrame(ranks))
saveRDS(ranged, "ranged.rds")

# The slots that the package TreeSummarizedExperiment adds.
Tree <- setClass("TreeSummarizedExperiment", contains = "SingleCellExperiment",
                 representation(rowTree = "list", referenceSeq = "ANY"))
about$diet <- Rle(about$diet)
about$site <- DataFrame(depth = Rle(c(5, 5, 8)))
about$lists <- IRanges::IntegerList(1, 2:3, 4)
sce <- experiment(counts = as(reads, "CsparseMatrix"), make = SingleCellExperiment,
                  rows = DataFrame(taxonomy = I(DataFrame(ranks)), sequence = sequences))
reducedDim(sce, "PCoA") <- counts / 2
altExp(sce, "Kingdom") <- SummarizedExperiment(list(counts = t(colSums(reads))))
metadata(sce)$transform <- function(x) x + 1
saveRDS(Tree(sce, rowTree = list(phylo = tree), referenceSeq = sequences), "tree.rds")
