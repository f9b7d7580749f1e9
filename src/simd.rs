//! SIMD kernels. Each is written once, and the instruction set (AVX-512, AVX2, NEON or scalar) is
//! chosen at run time.

use std::array::from_fn;

pub use pulp::Arch;
use pulp::Simd;

/// Every instruction set that this machine can run, the widest last.
pub fn levels() -> Vec<Arch> {
    let mut levels = vec![Arch::Scalar];
    #[cfg(target_arch = "x86_64")]
    levels.extend(pulp::x86::V3::try_new().map(Arch::V3));
    levels.push(Arch::new());
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}

/// Runs `work`, an `#[inline(always)]` closure, compiled for the instruction set `arch`.
///
/// Keep the `FnOnce` bound. A closure passed straight to `dispatch` is called through a shim, which
/// is compiled for the baseline instruction set only.
#[inline(always)]
pub fn vectorised<R>(arch: Arch, work: impl FnOnce() -> R) -> R {
    arch.dispatch(work)
}

/// Starts loading a cache line before it is needed, because the processor cannot predict where the
/// next row lies.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch is a hint that never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

#[inline(always)]
pub fn prefetch_all<T>(values: &[T]) {
    for line in values.chunks((64 / size_of::<T>()).max(1)) {
        prefetch(line.as_ptr());
    }
}

/// The element type of an embedding.
pub trait Float: Copy + Default + PartialEq + Into<f64> + Send + Sync + 'static {
    type Vector<S: Simd>: Copy;
    const EPSILON: f64;
    fn from_f64(value: f64) -> Self;
    fn split<S: Simd>(values: &[Self]) -> (&[Self::Vector<S>], &[Self]);
    /// Loads a slice that is shorter than a SIMD vector, and pads it with zeros.
    fn pad<S: Simd>(simd: S, values: &[Self]) -> Self::Vector<S>;
    fn zero<S: Simd>(simd: S) -> Self::Vector<S>;
    fn sub<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn add_square<S: Simd>(simd: S, sum: Self::Vector<S>, a: Self::Vector<S>) -> Self::Vector<S>;
    fn total<S: Simd>(simd: S, sum: Self::Vector<S>) -> f64;
}

macro_rules! impl_float {
    ($float:ty, $vector:ident: $split:ident $pad:ident $splat:ident $sub:ident $fma:ident $sum:ident) => {
        impl Float for $float {
            type Vector<S: Simd> = S::$vector;
            const EPSILON: f64 = <$float>::EPSILON as f64;
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn split<S: Simd>(values: &[Self]) -> (&[S::$vector], &[Self]) {
                S::$split(values)
            }
            #[inline(always)]
            fn pad<S: Simd>(simd: S, values: &[Self]) -> S::$vector {
                simd.$pad(values)
            }
            #[inline(always)]
            fn zero<S: Simd>(simd: S) -> S::$vector {
                simd.$splat(0.0)
            }
            #[inline(always)]
            fn sub<S: Simd>(simd: S, a: S::$vector, b: S::$vector) -> S::$vector {
                simd.$sub(a, b)
            }
            #[inline(always)]
            fn add_square<S: Simd>(simd: S, sum: S::$vector, a: S::$vector) -> S::$vector {
                simd.$fma(a, a, sum)
            }
            #[inline(always)]
            fn total<S: Simd>(simd: S, sum: S::$vector) -> f64 {
                simd.$sum(sum).into()
            }
        }
    };
}

impl_float!(f32, f32s: as_simd_f32s partial_load_f32s splat_f32s sub_f32s mul_add_e_f32s reduce_sum_f32s);
impl_float!(f64, f64s: as_simd_f64s partial_load_f64s splat_f64s sub_f64s mul_add_e_f64s reduce_sum_f64s);

/// For each row `i` of a task, appends its squared distances to the rows before it to `pairs`,
/// and its squared norm to `norms`. `upcoming` are the rows that the next call will read.
///
/// Distances are computed from differences. Computing them from inner products would lose precision
/// for nearly identical answers.
pub fn pair_distances<T: Float>(
    arch: Arch,
    rows: &[&[T]],
    upcoming: &[&[T]],
    norms: &mut Vec<f64>,
    pairs: &mut Vec<f64>,
) {
    arch.dispatch(PairDistances { rows, upcoming, norms, pairs });
}

struct PairDistances<'a, T> {
    rows: &'a [&'a [T]],
    upcoming: &'a [&'a [T]],
    norms: &'a mut Vec<f64>,
    pairs: &'a mut Vec<f64>,
}

impl<T: Float> pulp::WithSimd for PairDistances<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for (index, &row) in self.rows.iter().enumerate() {
            let ahead = self.upcoming.get(index).unwrap_or(&row).as_ptr();
            let mut earlier = &self.rows[..index];
            // Six sums and a norm fill AVX2's registers and hide the latency of each add.
            while earlier.len() > 6 {
                row_against::<S, T, 6>(simd, row, earlier, ahead, self.pairs);
                earlier = &earlier[6..];
            }
            self.norms.push(match earlier.len() {
                0 => row_against::<S, T, 0>(simd, row, earlier, ahead, self.pairs),
                1 => row_against::<S, T, 1>(simd, row, earlier, ahead, self.pairs),
                2 => row_against::<S, T, 2>(simd, row, earlier, ahead, self.pairs),
                3 => row_against::<S, T, 3>(simd, row, earlier, ahead, self.pairs),
                4 => row_against::<S, T, 4>(simd, row, earlier, ahead, self.pairs),
                5 => row_against::<S, T, 5>(simd, row, earlier, ahead, self.pairs),
                _ => row_against::<S, T, 6>(simd, row, earlier, ahead, self.pairs),
            });
        }
    }
}

#[inline(always)]
fn row_against<S: Simd, T: Float, const K: usize>(
    simd: S,
    row: &[T],
    others: &[&[T]],
    ahead: *const T,
    pairs: &mut Vec<f64>,
) -> f64 {
    let (vectors, rest) = T::split::<S>(row);
    let mut other_vectors = [vectors; K];
    for k in 0..K {
        other_vectors[k] = &T::split::<S>(others[k]).0[..vectors.len()];
    }
    let mut norm = T::zero(simd);
    let mut sums = [norm; K];
    for (position, &own) in vectors.iter().enumerate() {
        prefetch(ahead.cast::<T::Vector<S>>().wrapping_add(position));
        norm = T::add_square(simd, norm, own);
        for k in 0..K {
            sums[k] = T::add_square(simd, sums[k], T::sub(simd, own, other_vectors[k][position]));
        }
    }
    if !rest.is_empty() {
        let own = T::pad(simd, rest);
        norm = T::add_square(simd, norm, own);
        for k in 0..K {
            let other = T::pad(simd, &others[k][row.len() - rest.len()..]);
            sums[k] = T::add_square(simd, sums[k], T::sub(simd, own, other));
        }
    }
    let mut totals = [0.0; K];
    for k in 0..K {
        totals[k] = T::total(simd, sums[k]);
    }
    pairs.extend_from_slice(&totals);
    T::total(simd, norm)
}

/// Adds each row times its weight to `sum`, in their order. Each comes with a row to load meanwhile.
pub fn add_scaled<T: Float>(arch: Arch, sum: &mut [f64], rows: &[(f64, &[T], &[T])]) {
    vectorised(
        arch,
        #[inline(always)]
        || {
            let (chunks, rest) = sum.as_chunks_mut::<32>();
            for (chunk, stored) in chunks.iter_mut().enumerate() {
                let mut sums = *stored;
                for &(weight, row, ahead) in rows {
                    prefetch_all(&ahead.as_chunks::<32>().0[chunk]);
                    let values = &row.as_chunks::<32>().0[chunk];
                    for lane in 0..32 {
                        sums[lane] += weight * values[lane].into();
                    }
                }
                *stored = sums;
            }
            for &(weight, row, _) in rows {
                for (sum, &value) in rest.iter_mut().zip(row.as_chunks::<32>().1) {
                    *sum += weight * value.into();
                }
            }
        },
    );
}

/// Sums each of `terms(a, b)` over two vectors in f64, and meanwhile loads `ahead`. The order of
/// the additions is the same for every instruction set, so the result is too.
#[inline(always)]
pub fn sums_over<A: Float, B: Float, const TERMS: usize>(
    arch: Arch,
    (a, ahead): (&[A], &[A]),
    b: &[B],
    terms: impl Fn(f64, f64) -> [f64; TERMS],
) -> [f64; TERMS] {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    // The lanes are added up outside, or the compiler would not use SIMD for them.
    let sums = vectorised(
        arch,
        #[inline(always)]
        || {
            let mut sums = [[0.0; 16]; TERMS];
            for (chunk, (a, b)) in a_chunks.iter().zip(b_chunks).enumerate() {
                for line in (0..16).step_by(64 / size_of::<A>()) {
                    prefetch(ahead.as_ptr().wrapping_add(16 * chunk + line));
                }
                for lane in 0..16 {
                    let terms = terms(a[lane].into(), b[lane].into());
                    for term in 0..TERMS {
                        sums[term][lane] += terms[term];
                    }
                }
            }
            sums
        },
    );
    from_fn(|term| {
        let rest = a_rest.iter().zip(b_rest).map(|(&a, &b)| terms(a.into(), b.into())[term]);
        let eight: [f64; 8] = from_fn(|lane| sums[term][lane] + sums[term][lane + 8]);
        let four: [f64; 4] = from_fn(|lane| eight[lane] + eight[lane + 4]);
        (four[0] + four[2]) + (four[1] + four[3]) + rest.sum::<f64>()
    })
}

pub fn squared_distance<A: Float, B: Float>(arch: Arch, a: &[A], b: &[B]) -> f64 {
    sums_over(arch, (a, a), b, |a, b| [(a - b) * (a - b)])[0]
}

pub fn dot<A: Float, B: Float>(arch: Arch, a: &[A], b: &[B]) -> f64 {
    sums_over(arch, (a, a), b, |a, b| [a * b])[0]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn every_level_agrees_with_plain_loops<T: Float>() {
        let mut random = fastrand::Rng::with_seed(1);
        for (count, dimensions) in [(1, 1), (2, 7), (7, 16), (8, 33), (15, 384)] {
            let values: Vec<T> =
                (0..count * dimensions).map(|_| T::from_f64(random.f64() - 0.5)).collect();
            let rows: Vec<&[T]> = values.chunks(dimensions).collect();
            let origin = vec![T::default(); dimensions];
            let plain = |a: &[T], b: &[T]| -> f64 {
                a.iter().zip(b).map(|(&a, &b)| (a.into() - b.into()).powi(2)).sum()
            };
            let close = |a: f64, b: f64| (a - b).abs() <= 32.0 * T::EPSILON * b;
            for arch in levels() {
                let (mut norms, mut pairs) = (Vec::new(), Vec::new());
                pair_distances(arch, &rows, &[], &mut norms, &mut pairs);
                let mut pairs = pairs.into_iter();
                for (index, row) in rows.iter().enumerate() {
                    assert!(close(norms[index], plain(row, &origin)), "{arch:?}");
                    assert_eq!(dot(arch, row, row), dot(Arch::Scalar, row, row));
                    for other in &rows[..index] {
                        assert!(close(pairs.next().unwrap(), plain(row, other)), "{arch:?}");
                        assert!(close(squared_distance(arch, row, other), plain(row, other)));
                    }
                    let mut sum = vec![1.0; dimensions];
                    add_scaled(arch, &mut sum, &[(3.0, row, row)]);
                    assert!(sum.iter().zip(*row).all(|(&sum, &x)| sum == 1.0 + 3.0 * x.into()));
                }
                assert_eq!(pairs.next(), None);
            }
        }
    }

    #[test]
    fn f32_kernels_agree_on_every_level() {
        every_level_agrees_with_plain_loops::<f32>();
    }

    #[test]
    fn f64_kernels_agree_on_every_level() {
        every_level_agrees_with_plain_loops::<f64>();
    }
}
