//! Records drawn from a model, out of the host's normal deviates.

use crate::algebra::add_scaled;
use crate::algebra::small::lower_root;
use crate::kernel::pedigree::UNKNOWN;
use crate::kernel::prior::Prior;
use crate::kernel::{Form, Kernel, Source};
use crate::resources::Workers;
use crate::spec::block::Block;
use crate::spec::layout::Layout;
use crate::spec::Model;
use proflik_model::{watch, Result};

/// Turns normals into values for the user's rows of a kernel, with that covariance.
type KernelSampler<'s> = Box<dyn Fn(&[f64]) -> Vec<f64> + 's>;

/// A kernel takes one for each marker, or else for each of the user's rows.
fn normals_for(model: &Model, term: usize) -> usize {
    match model.terms[term].source {
        Source::Genotypes(panel) => panel.markers.len(),
        Source::Records(_) => model.y.nrows(),
        Source::Field(lattice) => lattice.size(),
        source => source.size(),
    }
}

pub fn normals_per_draw(model: &Model) -> usize {
    let each =
        model.covariances.iter().map(|block| block.columns.len() * normals_for(model, block.term));
    each.sum::<usize>() * model.traits()
}

fn sampler<'s>(
    model: &'s Model,
    source: Source<'s>,
    kernel: &'s Kernel,
) -> Result<KernelSampler<'s>> {
    let by_row = |values: Vec<f64>| {
        let value_of = |&level: &u32| if level == UNKNOWN { 0.0 } else { values[level as usize] };
        kernel.places.iter().map(value_of).collect()
    };
    Ok(match (&kernel.form, source) {
        (_, Source::Pedigree(pedigree)) => {
            let inbreeding = pedigree.inbreeding()?;
            Box::new(move |normals| pedigree.draw(normals, &inbreeding))
        }
        (Form::Lineage(_), ..) => Box::new(move |normals| {
            by_row(
                normals
                    .iter()
                    .zip(&kernel.diagonal)
                    .map(|(z, variance)| z * variance.sqrt())
                    .collect(),
            )
        }),
        (Form::Field(field), ..) => Box::new(move |normals| by_row(field.draw(normals))),
        (Form::Precision(precision), ..) => Box::new(|normals| precision.system.draw(normals)),
        (Form::Genotypes(genotypes, threads), ..) => Box::new(move |normals| {
            let _unwatched = watch::suspend();
            let values = genotypes.by_person(&[normals.to_vec()], &Workers::new(*threads));
            by_row(values.expect("no checkpoint fails").remove(0))
        }),
        _ => {
            let root = Prior::new(kernel, false, model.resources)?.loading.expect("a root");
            // Each column takes the normal of its pivot, however the factor has ordered them.
            let pivots = Vec::from_iter((0..root.width()).map(|j| root.rows(j)[0] as usize));
            Box::new(move |normals| {
                by_row(root.times(&Vec::from_iter(pivots.iter().map(|&i| normals[i]))))
            })
        }
    })
}

/// Records by traits, for each draw in turn. Only the fixed effects that are parameters are not 0.
/// For each trait, a draw takes its kernel's normals for each block and each of its columns.
pub fn draw(model: &Model, x: &[f64], normals: &[f64]) -> Result<Vec<f64>> {
    let (blocks, parameters) = (Block::all(model, None)?, model.parameters());
    let (records, traits) = (model.y.nrows(), model.traits());
    let length = |block: &Block| block.columns.len() * normals_for(model, block.term);
    let each = normals_per_draw(model) / traits;
    let mut means = vec![0.0; records * traits];
    for (&(trait_index, column), coefficient) in
        model.coefficients.iter().zip(&x[parameters.count()..])
    {
        let rows = Layout::records_of_design(model, trait_index);
        model.designs[trait_index]
            .column(column)
            .for_each(|(i, value)| means[trait_index * records + rows[i]] += coefficient * value);
    }
    let mut drawn = means.repeat(normals.len() / (each * traits));
    let mut first = 0;
    let point = parameters.to_point(x);
    let covariances = parameters.covariances(&point);
    for ((block, placed), covariance) in blocks.iter().zip(&parameters.blocks).zip(covariances) {
        let kernel = block.kernel.at(&point[placed.kernel_entries()], false);
        let (term, size) = (&model.terms[block.term], normals_for(model, block.term));
        let (sampler, root) = (sampler(model, term.source, &kernel)?, lower_root(covariance));
        for (y, normals) in drawn.chunks_mut(means.len()).zip(normals.chunks(each * traits)) {
            watch::checkpoint()?;
            let mut effects = vec![vec![0.0; block.kernel.places.len()]; block.size()];
            for (index, weights) in root.column_iter().enumerate() {
                let (trait_index, column) = block.coefficient(index);
                let unit = sampler(&normals[trait_index * each + first + column * size..][..size]);
                effects
                    .iter_mut()
                    .zip(weights)
                    .for_each(|(effect, &weight)| add_scaled(effect, weight, &unit));
            }
            for (index, effects) in effects.iter().enumerate() {
                let (trait_index, column) = block.coefficient(index);
                let column = &block.columns[column];
                for (record, &row) in
                    term.members[column.member].iter().enumerate().filter(|&(_, &row)| row > 0)
                {
                    y[trait_index * records + record] +=
                        column.value(record) * effects[row as usize - 1];
                }
            }
        }
        first += length(block);
    }
    Ok(drawn)
}
