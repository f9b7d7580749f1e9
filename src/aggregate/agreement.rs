//! How many of a task's answers equal its result, apart from case and spacing.

use crate::error::{Result, require};
use crate::parallel::{Pool, ranges};
use crate::ragged::{Groups, Texts};
use crate::text::spelling::without_case_and_spacing;

/// Case and spacing do not change this count for ASCII, so it quickly rules out most other answers.
/// It wraps around at 256, which lets one instruction count many bytes.
fn visible_bytes(text: &str) -> u8 {
    text.bytes().fold(0, |count, byte| count.wrapping_add(u8::from(byte > b' ')))
}

/// One count for each task. An empty answer agrees with an empty result only if `counts_blanks`.
pub fn count_agreeing(
    pool: &Pool,
    answers: Texts,
    groups: &Groups,
    results: Texts,
    counts_blanks: bool,
) -> Result<Vec<i64>> {
    require(answers.len() == groups.row_count() && results.len() == groups.len(), "equal columns")?;
    let parts = pool.map(ranges(groups.len(), 1024), |tasks| {
        let (mut result, mut answer) = (String::new(), String::new());
        let count = |task: usize| {
            if task + 1 < groups.len() {
                groups.rows(task + 1).iter().take(16).for_each(|&it| answers.prefetch(it as usize));
            }
            // Most answers are settled without the result's normal form.
            let (typed, mut is_normal) = (results.get(task), false);
            let length = typed.is_ascii().then(|| visible_bytes(typed));
            let agreeing = groups.rows(task).iter().filter(|&&row| {
                let text = answers.get(row as usize);
                if text.eq_ignore_ascii_case(typed) && length.is_some_and(|it| it > 0) {
                    return true;
                }
                if length.is_some_and(|it| it != visible_bytes(text)) && text.is_ascii() {
                    return false;
                }
                if !std::mem::replace(&mut is_normal, true) {
                    without_case_and_spacing(typed, &mut result);
                }
                without_case_and_spacing(text, &mut answer);
                answer == result && (counts_blanks || !answer.is_empty())
            });
            agreeing.count() as i64
        };
        Ok(tasks.map(count).collect::<Vec<_>>())
    })?;
    Ok(parts.concat())
}
