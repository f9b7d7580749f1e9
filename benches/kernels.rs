//! The hot kernels alone, at every SIMD level of this machine.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use crowdsift::aggregate::rover::{self, Answers};
use crowdsift::parallel::Pool;
use crowdsift::ragged::{Groups, TextsBuf};
use crowdsift::simd;
use crowdsift::text::ngrams;

fn pair_distances(criterion: &mut Criterion) {
    let mut random = fastrand::Rng::with_seed(1);
    let values: Vec<f32> = (0..7 * 384).map(|_| random.f32()).collect();
    let rows: Vec<&[f32]> = values.chunks(384).collect();
    let mut group = criterion.benchmark_group("pair distances of 7 x 384 f32");
    group.throughput(Throughput::Bytes(size_of_val(&values[..]) as u64));
    for arch in simd::levels() {
        let (mut norms, mut pairs) = (Vec::new(), Vec::new());
        let name = format!("{arch:?}");
        group.bench_function(name.split('(').next().unwrap_or_default(), |bencher| {
            bencher.iter(|| {
                norms.clear();
                pairs.clear();
                simd::pair_distances(arch, black_box(&rows), &[], &mut norms, &mut pairs);
            });
        });
    }
}

fn texts(criterion: &mut Criterion) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = |place: usize| format!("word{}", if random.u8(..7) == 0 { 99 } else { place });
    let mut sentence = |_| (0..20).map(&mut word).collect::<Vec<_>>().join(" ");
    let texts: TextsBuf = (0..700).map(&mut sentence).collect();
    let groups = Groups::new(&(0..700).map(|row| row / 7).collect::<Vec<_>>(), 100).unwrap();
    let (pool, mut vectors) = (Pool::new(1), vec![0.0; 700 * 384]);
    criterion.bench_function("ROVER on 700 answers", |bencher| {
        bencher.iter(|| rover::vote(&pool, Answers::Texts(texts.view()), &groups, Some(" ")));
    });
    criterion.bench_function("n-grams of 700 answers", |bencher| {
        bencher.iter(|| ngrams::encode(&pool, texts.view(), 384, &mut vectors));
    });
}

criterion_group!(kernels, pair_distances, texts);
criterion_main!(kernels);
